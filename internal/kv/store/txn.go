package store

import (
	"slices"
)

// A transaction runs one Op in two passes. The first evaluates every compare,
// nested ones too, against the state before any write, and finds any reason to
// refuse. So the second, which writes, cannot fail halfway.
type transaction struct {
	view     *View
	writer   writer // unset if there are only reads
	sifts    bool   // it may sift the index, which only the store's own state allows
	outcomes []bool // of the transactions still to run, in order
	adds     int64  // the most bytes that its puts take
	cost     cost
	reads    gathering
}

// errUnwanted stands in for a result that was not built, since it is longer than its room.
const errUnwanted = errLimit

func (s *Store) transact(op Op, room int) (Result, Error) {
	v := &s.state
	t := transaction{view: v, writer: s.begin(), sifts: true, cost: v.allowedCost(), reads: v.gatherFor(room)}
	refusal := t.plan(op)
	if s.excess += t.cost.compared * comparedBytes; refusal != 0 {
		return Result{}, refusal
	}
	if t.adds > 0 && v.excuses(op) {
		v.space.excused++
	} else if refusal := v.claim(t.adds); refusal != 0 {
		return Result{}, refusal
	}
	s.excess += t.cost.copied
	return t.finish(op)
}

// Txn runs a transaction for which [Txn.ReadOnly] holds. Unless that reads little, it
// returns no result, and a reply that is yet to be built.
func (v *View) Txn(txn *Txn) (Result, *Reply, error) {
	if !txn.ReadOnly() {
		panic("store: a transaction that may write was run on a view")
	}
	t := transaction{view: v, cost: unlimited(), reads: gathering{outlines: true, room: v.limits.LightBytes}}
	if refusal := t.plan(txn); refusal != 0 {
		return Result{}, nil, refusal
	}
	res, refusal := t.finish(txn)
	if refusal == ErrOutline {
		return Result{}, &Reply{view: v, op: txn, outline: res, first: v.history.changes.next}, nil
	}
	return res, nil, refusal.orNil()
}

// ReadOnly reports whether every operation of both branches is a Range.
func (t *Txn) ReadOnly() bool {
	other := func(op Op) bool { _, ok := op.(*Range); return !ok }
	return !slices.ContainsFunc(t.Then, other) && !slices.ContainsFunc(t.Else, other)
}

// Branch returns the operations that run if the compares hold, or those that do if not.
func (t *Txn) Branch(succeeded bool) []Op {
	if succeeded {
		return t.Then
	}
	return t.Else
}

func (t *transaction) finish(op Op) (Result, Error) {
	switch res := t.run(op); {
	case t.reads.spilled && t.reads.outlines:
		return res, ErrOutline
	case t.reads.tooLarge():
		return Result{}, ErrResultTooLarge
	case t.reads.spilled:
		return Result{}, errUnwanted
	default:
		return res, 0
	}
}

func (t *transaction) plan(op Op) Error {
	switch op := op.(type) {
	case *Range:
		// Here, unlike in a plain read, etcd holds a negative revision against
		// the compacted one.
		if op.Revision < 0 && op.Revision < t.view.history.compacted {
			return ErrCompacted
		}
		_, refusal := t.view.resolve(op.Revision)
		return refusal
	case *Put:
		return t.planPut(op)
	case *Txn:
		succeeded := !slices.ContainsFunc(op.If, func(c Compare) bool { return !t.holds(&c) })
		if refusal := t.cost.refusal(); refusal != 0 {
			return refusal
		}
		t.outcomes = append(t.outcomes, succeeded)
		for _, inner := range op.Branch(succeeded) {
			if refusal := t.plan(inner); refusal != 0 {
				return refusal
			}
		}
	}
	return 0
}

func (t *transaction) planPut(p *Put) Error {
	v := t.view
	t.adds += v.costOf(p)
	if p.Lease != 0 && !v.hasLease(p.Lease) {
		return ErrLeaseNotFound
	}
	if !p.IgnoreValue && !p.IgnoreLease {
		return 0
	}
	switch old := v.get(p.Key, v.Revision()); {
	case old == nil:
		return ErrKeyNotFound
	case p.IgnoreValue:
		return t.cost.copy(len(old.keyValue().Value))
	}
	return 0
}

func (t *transaction) run(op Op) (res Result) {
	switch op := op.(type) {
	case *Range:
		res = t.reads.read(t.view, op)
	case *Put:
		if old := t.writer.put(op); old != nil && op.PrevKV {
			res.KVs = t.reads.add(nil, old)
		}
	case *Delete:
		res = t.delete(op)
	case *Txn:
		res.Succeeded, t.outcomes = t.outcomes[0], t.outcomes[1:]
		res.Results = slices.Grow(res.Results, len(op.Branch(res.Succeeded)))
		for _, inner := range op.Branch(res.Succeeded) {
			res.Results = append(res.Results, t.run(inner))
		}
	}
	res.Revision = t.view.Revision()
	return res
}

func (t *transaction) delete(d *Delete) (res Result) {
	t.writer.counts.Deletes++
	for _, old := range slices.Collect(t.view.scan(d.Span, t.view.Revision())) {
		t.writer.remove(old)
		res.Count++
		if d.PrevKV {
			res.KVs = t.reads.add(res.KVs, old)
		}
	}
	return res
}

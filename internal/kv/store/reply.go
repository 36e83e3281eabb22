package store

import (
	"cmp"
	"slices"
)

// A Reply is the result of an operation that has been applied, with its keys yet to be
// read. It has a frozen view, so it can be built on any goroutine.
//
// An outline tells which branches ran and how many keys each deletion removed. History
// has the changes in the order that they were made. Together they give the place in
// history of every operation, and a read there sees the writes before it and no others.
type Reply struct {
	view    *View
	op      Op
	outline Result
	first   uint64 // the serial of the operation's first change, or of the next if it made none
}

// Reply prepares to fill in the outline of op's result, which it takes over. hold may be nil.
//
// It fails with ErrResultLost if the history has gone. With a hold from before op was
// applied, that takes a snapshot which skips both op and a compaction after it.
func (s *Store) Reply(hold *Hold, op Op, outline Result) (*Reply, error) {
	r := &Reply{op: op, outline: outline}
	oldest := outline.Revision
	changes := r.each(func(op Op, _ *Result, _ uint64) {
		if q, ok := op.(*Range); ok && q.Revision > 0 {
			oldest = min(oldest, q.Revision)
		}
	})
	covers := func(v *View) bool { return v.history.floor <= oldest && outline.Revision <= v.Revision() }
	for hold != nil && hold.view != nil && !covers(hold.view) {
		hold = hold.next
	}
	switch {
	case hold != nil && hold.view != nil:
		r.view = hold.view
	case covers(&s.state):
		r.view = s.View()
	default:
		return nil, ErrResultLost
	}
	r.first = r.view.history.changes.endOf(outline.Revision) - changes
	return r, nil
}

// each visits the ranges, puts and deletions that ran, each with the serial of the next
// change as it began. It returns the serial after the last.
func (r *Reply) each(visit func(op Op, res *Result, serial uint64)) uint64 {
	return walk(r.op, &r.outline, r.first, visit)
}

func walk(op Op, res *Result, serial uint64, visit func(Op, *Result, uint64)) uint64 {
	if txn, ok := op.(*Txn); ok {
		for i, inner := range txn.Branch(res.Succeeded) {
			serial = walk(inner, &res.Results[i], serial, visit)
		}
		return serial
	}
	visit(op, res, serial)
	return serial + changesOf(op, res)
}

func changesOf(op Op, res *Result) uint64 {
	switch op.(type) {
	case *Put:
		return 1
	case *Delete:
		return uint64(res.Count)
	}
	return 0
}

// before returns the view as a reader of the operation with this serial needs it.
func (r *Reply) before(serial uint64) *View {
	v := *r.view
	v.history.changes.hidden = v.history.changes.next - serial
	return &v
}

// eachPrevious visits the versions that a write replaced, if its reply is to have them.
func (r *Reply) eachPrevious(op Op, res *Result, serial uint64, visit func(KeyValue)) {
	if _, reads := readBy(op); !reads {
		return
	}
	for i := range changesOf(op, res) {
		if old := r.view.history.changes.cell(serial + i).replaced; old != nil && !old.tombstone() {
			visit(old.keyValue())
		}
	}
}

// Weigh builds nothing, and fails only if it is interrupted.
func (r *Reply) Weigh(interrupt Interrupt) (w Weight, err error) {
	r.each(func(op Op, res *Result, serial uint64) {
		if err = cmp.Or(err, interrupt()); err != nil || w.Total() > maxResultBytes {
			return
		}
		if q, ok := op.(*Range); ok {
			w.add(r.before(serial).weigh(q, cmp.Or(max(q.Revision, 0), res.Revision)))
		}
		r.eachPrevious(op, res, serial, func(kv KeyValue) { w.addKey(&kv) })
	})
	return w, err
}

// Build returns the whole result. It fails with ErrResultTooLarge, or if it is interrupted.
func (r *Reply) Build(interrupt Interrupt) (_ Result, err error) {
	size := 0
	r.each(func(op Op, res *Result, serial uint64) {
		if err = cmp.Or(err, interrupt()); err != nil || size > maxResultBytes {
			return
		}
		res.KVs = nil
		if q, ok := op.(*Range); ok {
			found := r.before(serial).read(q, cmp.Or(max(q.Revision, 0), res.Revision))
			res.KVs, res.Count, res.More = found.KVs, found.Count, found.More
		}
		r.eachPrevious(op, res, serial, func(kv KeyValue) {
			res.KVs = append(slices.Grow(res.KVs, int(changesOf(op, res))-len(res.KVs)), kv)
		})
		for i := range res.KVs {
			size += res.KVs[i].size()
		}
	})
	if err == nil && size > maxResultBytes {
		err = ErrResultTooLarge
	}
	if err != nil {
		return Result{}, err
	}
	return r.outline, nil
}

// A Hold keeps the history that replies may need, from when it is published for as long as
// anybody refers to it. Like the store, it is read only inside the node's Read or ReadLocal.
//
// Holds form a chain. Before the store forgets anything, it freezes its state into the
// last link and publishes a new one. So a hold costs nothing until then, and is never released.
type Hold struct {
	view *View
	next *Hold
}

// holds is the store's end of the chain.
type holds struct {
	last    *Hold
	publish func(*Hold)
}

// PublishHolds calls publish with a hold, at once and then from Advance and Restore. A
// proposer takes the latest before it proposes, for [Store.Reply].
func (s *Store) PublishHolds(publish func(*Hold)) {
	s.holds = holds{last: new(Hold), publish: publish}
	publish(s.holds.last)
}

// holdPresent is called just before the store forgets part of its history.
func (s *Store) holdPresent() {
	if h := &s.holds; h.last != nil {
		h.last.view, h.last.next = s.View(), new(Hold)
		s.frozen, h.last = nil, h.last.next
		h.publish(h.last)
	}
}

package store

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
)

// At cluster version 1 each member builds every result in full, and refuses nothing for
// its cost. This file has what a proposer can do to spare them.

// lightBytes is the most that a light operation reads.
const lightBytes = 16 << 10

// Reads reports whether the reply to op may have keys in it.
func Reads(op Op) bool {
	return contains(op, func(op Op) bool { _, reads := readBy(op); return reads })
}

// readBy returns the span from which op itself gives keys to the reply.
func readBy(op Op) (span Span, reads bool) {
	switch op := op.(type) {
	case *Range:
		return op.Span, true
	case *Put:
		return Span{Key: op.Key}, op.PrevKV
	case *Delete:
		return op.Span, op.PrevKV
	}
	return Span{}, false
}

// Strip returns an operation that changes what op does and is refused when op is, but
// reads nothing. Its result is an outline of op's, for [Store.Reply].
func Strip(op Op) Op {
	switch op := op.(type) {
	case *Range:
		return &Range{Revision: op.Revision, CountOnly: true}
	case *Put:
		stripped := *op
		stripped.PrevKV = false
		return &stripped
	case *Delete:
		return &Delete{Span: op.Span}
	case *Txn:
		return &Txn{If: op.If, Then: stripAll(op.Then), Else: stripAll(op.Else)}
	}
	return op
}

func stripAll(ops []Op) []Op {
	return lists.Map(ops, Strip)
}

// Light reports whether op would read little in this state, whichever way its compares went.
func (v *View) Light(op Op) bool {
	g := gathering{outlines: true, room: v.limits.LightBytes}
	return !contains(op, func(op Op) bool {
		if q, ok := op.(*Range); ok {
			return !g.affords(v, q)
		}
		span, reads := readBy(op)
		return reads && !g.affords(v, &Range{Span: span})
	})
}

// NeedsVetting reports whether there is a state in which [View.Vet] refuses op.
func NeedsVetting(op Op) bool {
	return contains(op, func(op Op) bool {
		txn, ok := op.(*Txn)
		return ok && (slices.ContainsFunc(txn.If, func(c Compare) bool { return !c.single() }) ||
			slices.ContainsFunc(txn.Then, keepsValue) || slices.ContainsFunc(txn.Else, keepsValue))
	})
}

func keepsValue(op Op) bool {
	p, ok := op.(*Put)
	return ok && p.IgnoreValue
}

// Vet returns an [Error] if op would cost too much in this state. Members of the release
// that has only version 1 compare key by key, so it allows about one pass over the store.
func (v *View) Vet(op Op) error {
	t := transaction{view: v, cost: cost{mostCompared: maxCompared + int64(v.Keys()), mostCopied: maxCopied}}
	if refusal := t.plan(op); refusal == ErrComparesTooMuch || refusal == ErrCopiesTooMuch {
		return refusal
	}
	return nil
}

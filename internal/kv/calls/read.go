package calls

import (
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// ReadsLocally reports whether a read may do without the barrier. Even a serializable
// one may not while the member's copy is no state that the cluster has had.
func (c Call) ReadsLocally(serializable bool) bool { return serializable && c.Member.Synced() }

// ViewFor is [Call.LocalView] for a read that may do without the barrier, and otherwise [Call.View].
func (c Call) ViewFor(action store.Action, serializable bool) (*store.View, error) {
	if c.ReadsLocally(serializable) {
		return c.LocalView(action)
	}
	return c.View(action)
}

// Range reads one key, or has the pager read more.
func (c Call) Range(pager *Pager, q *store.Range, serializable bool) (store.Result, error) {
	if len(q.End) == 0 {
		return c.get(q, serializable)
	}
	view, err := c.ViewFor(q, serializable)
	if err != nil {
		return store.Result{}, err
	}
	return pager.Range(view, q)
}

// get is as fresh as a view, and costs less than freezing one.
func (c Call) get(q *store.Range, serializable bool) (store.Result, error) {
	lookup := Lookup{c.Identity.Caller, q}
	if c.ReadsLocally(serializable) {
		return c.Member.LocalGet(lookup)
	}
	return c.Member.Get(c.Proposing, lookup)
}

// A Lookup is the read of one key. A closure in its place would cost each such read three allocations.
type Lookup struct {
	caller auth.Caller
	key    *store.Range
}

// Answer needs the store to itself.
func (l Lookup) Answer(s *store.Store) (res store.Result, err error) {
	view := s.Peek()
	if err = view.Permit(l.caller, l.key); err == nil {
		res, err = view.Range(l.key)
	}
	return res, FromStore(err)
}

// ReadTxn runs a read-only transaction, in which so many ranges ask to be serializable.
// It is if they all do. One with compares alone has not asked.
func (c Call) ReadTxn(txn *store.Txn, serializableRanges int) (store.Result, error) {
	ranges := len(txn.Then) + len(txn.Else)
	view, err := c.ViewFor(txn, ranges > 0 && serializableRanges == ranges)
	if err != nil {
		return store.Result{}, err
	}
	res, err := view.Txn(txn)
	return res, FromStore(err)
}

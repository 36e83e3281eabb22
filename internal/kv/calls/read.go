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

// Range reads one key, or has the pager read more. It waits for admit before it returns any.
func (c Call) Range(pager *Pager, q *store.Range, serializable bool, admit store.Admit) (store.Result, error) {
	if len(q.End) == 0 {
		res, err := c.get(q, serializable)
		return admitted(res, err, admit)
	}
	view, err := c.ViewFor(q, serializable)
	if err != nil {
		return store.Result{}, err
	}
	return inTurn(view, q, admit, func() (store.Result, error) { return pager.Range(view, q) })
}

// fewKeys take too little memory, until they are encoded, to be worth a second pass.
const fewKeys = 16

// inTurn calls read, which is to answer q from the view, once there is room for the result.
func inTurn(view *store.View, q *store.Range, admit store.Admit, read func() (store.Result, error)) (store.Result, error) {
	if admit == nil || 0 < q.Limit && q.Limit <= fewKeys {
		res, err := read()
		return admitted(res, err, admit)
	}
	if err := admit(view.Weigh(q)); err != nil {
		return store.Result{}, err
	}
	return read()
}

// admitted waits for room for a result that has few keys.
func admitted(res store.Result, err error, admit store.Admit) (store.Result, error) {
	if err != nil {
		return res, err
	}
	return res, admit.Wait(res.Weight())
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
func (c Call) ReadTxn(txn *store.Txn, serializableRanges int, admit store.Admit) (store.Result, error) {
	ranges := len(txn.Then) + len(txn.Else)
	view, err := c.ViewFor(txn, ranges > 0 && serializableRanges == ranges)
	if err != nil {
		return store.Result{}, err
	}
	res, reply, err := view.Txn(txn)
	if reply != nil {
		return c.build(reply, admit)
	}
	return admitted(res, FromStore(err), admit)
}

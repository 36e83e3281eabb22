package member

import (
	"context"
	"errors"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// LocalView returns a frozen view of this member's copy, which may be out of date.
// It checks no caller, so no client may be shown its keys.
func (m *Member) LocalView() *store.View { return calls.LocalView(m.Port()) }

// Browse is LocalView for a dashboard, which must have each read permitted. In quarantine it also
// returns why, and the view is then good only for telling who may see the member's status.
func (m *Member) Browse() (*store.View, error) { return m.LocalView(), context.Cause(m.Node.Serving()) }

// View returns a frozen view in which the caller may take an action. Unless it is serializable,
// it has every write that was acknowledged before the call.
func (s *Session) View(ctx context.Context, serializable bool, action store.Action) (*store.View, error) {
	return s.Reading(ctx, serializable).ViewFor(action, serializable)
}

// Range is [calls.Call.Range] within the session's budget for replies.
func (s *Session) Range(ctx context.Context, pager *calls.Pager, q *store.Range, serializable bool) (Outcome, error) {
	var out Outcome
	return out.with(s.Reading(ctx, serializable).Range(pager, q, serializable, func(w store.Weight) error { return out.Reserve(ctx, s.Replies, w) }))
}

// ReadTxn is [calls.Call.ReadTxn] within the session's budget for replies.
func (s *Session) ReadTxn(ctx context.Context, txn *store.Txn, serializableRanges int) (Outcome, error) {
	var out Outcome
	return out.with(s.Call(ctx).ReadTxn(txn, serializableRanges, func(w store.Weight) error { return out.Reserve(ctx, s.Replies, w) }))
}

// Reading is Call for a read. One that will not wait for the cluster is spared the cost of a bound.
func (s *Session) Reading(ctx context.Context, serializable bool) calls.Call {
	call := s.Member.Call(ctx)
	if !call.ReadsLocally(serializable) {
		call.Proposing = s.Bound(ctx)
	}
	return call
}

// ViewToBackUp is for root, and is linearizable. Only for a caller that allows a stale backup does it
// settle for what this member has, and then not if that is yet to be the cluster's.
func (s *Session) ViewToBackUp(ctx context.Context, allowStale bool) (view *store.View, confirmed bool, err error) {
	m, timeout := s.Member, s.RequestTimeout
	if !m.HasLeader() {
		timeout = s.NoLeaderTimeout
	}
	view, confirmed, err = calls.ViewToBackUp(ctx, m.Port(), timeout, func() bool { return allowStale && m.Synced() })
	if errors.Is(err, context.DeadlineExceeded) && !m.HasLeader() {
		err = ErrNoLeader
	}
	if err == nil {
		err = m.Call(ctx).Permit(view, auth.NeedRoot)
	}
	if err != nil {
		return nil, false, err
	}
	return view, confirmed, nil
}

// CatchUp waits until this member has applied all that was acknowledged before the call.
func (s *Session) CatchUp(ctx context.Context) error {
	return s.Member.Node.Read(s.Bound(ctx), func() {})
}

// Barrier is CatchUp for a call that is served in quarantine. In one that no command can lift, it
// does not wait. It fails unless the caller then meets the need.
func (s *Session) Barrier(ctx context.Context, need auth.Need) error {
	if err := calls.Barrier(s.Bound(ctx), s.Member.Port()); err != nil {
		return err
	}
	_, err := s.Member.Call(ctx).LocalView(need)
	return err
}

// Hash runs one caller's sum at a time, on a frozen view, for root. The member tries to catch
// up first, so that members agree just after a write. It answers even if it cannot:
// one that is cut off is the most worth asking.
func (m *Member) Hash(ctx context.Context, sum func(*store.View) (uint32, error)) (uint32, *store.View, error) {
	select {
	case m.hashing <- struct{}{}:
		defer func() { <-m.hashing }()
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	}
	calls.CatchUpBriefly(ctx, m.Port())
	view, err := m.Call(ctx).LocalView(auth.NeedRoot)
	if err != nil {
		return 0, nil, err
	}
	hash, err := sum(view)
	return hash, view, calls.FromStore(err)
}

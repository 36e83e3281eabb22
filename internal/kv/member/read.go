package member

import (
	"context"
	"errors"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/maintenance"
	"github.com/synod/synod/internal/kv/store"
)

// View returns a frozen view that has every write acknowledged before the call.
func (m *Member) View(ctx context.Context) (*store.View, error) { return calls.View(ctx, m.Port()) }

// LocalView returns a frozen view of this member's copy, which may be out of date.
// No client should be shown one before AwaitSynced has returned.
func (m *Member) LocalView() *store.View { return calls.LocalView(m.Port()) }

// Browse is LocalView for a dashboard. It fails in quarantine.
func (m *Member) Browse() (*store.View, error) {
	view := m.LocalView()
	return view, context.Cause(m.Node.Serving())
}

// View returns a frozen view. Unless it is serializable, it has every write that was
// acknowledged before the call.
func (s *Session) View(ctx context.Context, serializable bool) (*store.View, error) {
	if serializable && s.Member.isSynced() {
		return s.Member.LocalView(), nil
	}
	return s.Member.View(s.Bound(ctx))
}

// Get reads one key, as fresh as View, and for less than freezing a view would cost.
func (s *Session) Get(ctx context.Context, q *store.Range, serializable bool) (res store.Result, err error) {
	m := s.Member
	if serializable && m.isSynced() {
		m.Node.ReadLocal(func() { res, err = m.store.Peek().Range(q) })
	} else if failure := m.Node.Read(s.Bound(ctx), func() { res, err = m.store.Peek().Range(q) }); failure != nil {
		return res, failure
	}
	return res, calls.FromStore(err)
}

// ViewToBackUp is linearizable. Only for a caller that allows a stale backup does it
// settle for what this member has, and then not if that is yet to be the cluster's.
func (s *Session) ViewToBackUp(ctx context.Context, allowStale bool) (view *store.View, confirmed bool, err error) {
	m, timeout := s.Member, s.RequestTimeout
	if !m.HasLeader() {
		timeout = s.NoLeaderTimeout
	}
	view, confirmed, err = calls.ViewToBackUp(ctx, m.Port(), timeout, func() bool { return allowStale && m.isSynced() })
	if errors.Is(err, context.DeadlineExceeded) && !m.HasLeader() {
		err = ErrNoLeader
	}
	return view, confirmed, err
}

// CatchUp waits until this member has applied all that was acknowledged before the call.
func (s *Session) CatchUp(ctx context.Context) error {
	return s.Member.Node.Read(s.Bound(ctx), func() {})
}

// Barrier is CatchUp for a call that is served in quarantine. In one that no command can lift, it does not wait.
func (s *Session) Barrier(ctx context.Context) error {
	return maintenance.Barrier(s.Bound(ctx), s.Member.Port())
}

// catchUpBriefly is a barrier for a call that a member answers even when it is cut off.
func (m *Member) catchUpBriefly(ctx context.Context) {
	if m.HasLeader() {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = maintenance.Barrier(brief, m.Port())
	}
}

// Hash runs one caller's sum at a time, on a frozen view. The member tries to catch
// up first, so that members agree just after a write. It answers even if it cannot:
// one that is cut off is the most worth asking.
func (m *Member) Hash(ctx context.Context, sum func(*store.View) (uint32, error)) (uint32, *store.View, error) {
	select {
	case m.hashing <- struct{}{}:
		defer func() { <-m.hashing }()
	case <-ctx.Done():
		return 0, nil, ctx.Err()
	}
	m.catchUpBriefly(ctx)
	view := m.LocalView()
	hash, err := sum(view)
	return hash, view, calls.FromStore(err)
}

package member

import (
	"context"
	"errors"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

// View returns a frozen view that has every write acknowledged before the call.
func (m *Member) View(ctx context.Context) (v *store.View, err error) {
	err = m.Node.Read(ctx, func() { v = m.store.View() })
	return v, err
}

// LocalView returns a frozen view of this member's copy, which may be out of date.
// No client should be shown one until the member is Synced.
func (m *Member) LocalView() (v *store.View) {
	m.Node.ReadLocal(func() { v = m.store.View() })
	return v
}

// Browse is LocalView for a dashboard. It fails in quarantine.
func (m *Member) Browse() (*store.View, error) {
	view := m.LocalView()
	return view, context.Cause(m.Node.Serving())
}

// Get reads one key, as fresh as View, and for less than freezing a view would cost.
func (m *Member) Get(ctx context.Context, q *store.Range) (res store.Result, err error) {
	if failure := m.Node.Read(ctx, func() { res, err = m.store.Peek().Range(q) }); failure != nil {
		return res, failure
	}
	return res, fromStore(err)
}

// LocalGet is Get from this member's copy.
func (m *Member) LocalGet(q *store.Range) (res store.Result, err error) {
	m.Node.ReadLocal(func() { res, err = m.store.Peek().Range(q) })
	return res, fromStore(err)
}

// Barrier waits until this member has applied all that was acknowledged before the
// call. In a quarantine that no command can lift, it does not wait.
func (m *Member) Barrier(ctx context.Context) error { return barrier(ctx, m.Node) }

func barrier(ctx context.Context, node *synod.Node) error {
	if err := node.Read(ctx, func() {}); !errors.Is(err, synod.ErrQuarantined) {
		return err
	}
	return nil
}

// catchUpBriefly is Barrier for a call that a member answers even when it is cut off.
func (m *Member) catchUpBriefly(ctx context.Context) {
	if hasLeader(m.Node) {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = m.Barrier(brief)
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
	return hash, view, fromStore(err)
}

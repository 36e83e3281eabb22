package member

import (
	"context"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/maintenance"
)

// A member that starts without data, because it is new, wiped or restored, has an
// empty store that is not the cluster's. A client that took a local read from it would
// think its keys deleted, and one that watched "from now" would be sent all of history.
// So until it has caught up once, every read must be linearizable, and watches wait.

// startResync ends m.synced, at once if the member had data of its own.
func (m *Member) startResync() {
	var synced context.CancelFunc
	m.synced, synced = context.WithCancel(context.Background())
	if m.Node.Status().Applied > 0 {
		synced()
		return
	}
	m.background.Go(func() {
		maintenance.Repeat(m.running, m.Port(), 0, func() (again bool) { return calls.Barrier(m.running, m.Port()) != nil })
		if m.running.Err() == nil {
			synced()
		}
	})
}

// Synced reports whether this member's copy is a state that the cluster has had.
func (m *Member) Synced() bool { return m.synced.Err() != nil }

// AwaitSynced waits until this member's copy is a state that the cluster has had, or ctx ends.
func (m *Member) AwaitSynced(ctx context.Context) error {
	select {
	case <-m.synced.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

package member

import (
	"context"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/maintenance"
)

// Maintenance says what a member does to the store unasked.
type Maintenance = maintenance.Settings

func (m *Member) startMaintenance(settings Maintenance) {
	m.startTasks(maintenance.Tasks(m.Port(), settings, maintenance.DefaultPace(), m.logger))
}

// GuardDisk has the member keep room on the disk of its data directory, from now on.
func (m *Member) GuardDisk(disk maintenance.Disk) {
	m.startTasks(maintenance.DiskTasks(m.Port(), disk, maintenance.DefaultPace(), m.logger))
}

func (m *Member) startTasks(tasks []maintenance.Task) {
	for _, task := range tasks {
		m.background.Go(func() { task(m.running) })
	}
}

// Defragment gives back the disk that compacted history takes in this member, by
// having it take a snapshot. One that may not, under PBFT, has nothing to do.
func (m *Member) Defragment(ctx context.Context) error {
	calls.CatchUpBriefly(ctx, m.Port())
	if _, err := m.Call(ctx).LocalView(auth.NeedRoot); err != nil || m.byzantine {
		return err
	}
	m.awaitSweep(ctx)
	return m.Node.Snapshot(ctx)
}

// awaitSweep waits until the store has freed what was compacted before the call, which
// a snapshot would otherwise keep. The sweep needs a leader, so the wait ends without one.
func (m *Member) awaitSweep(ctx context.Context) {
	var compacted int64
	m.Node.ReadLocal(func() { compacted = m.store.Peek().Compacted() })
	maintenance.Repeat(ctx, m.Port(), 0, func() (unswept bool) {
		m.Node.ReadLocal(func() { unswept = !m.store.Peek().Swept(compacted) })
		return unswept && m.HasLeader()
	})
}

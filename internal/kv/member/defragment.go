package member

import "context"

// Defragment gives back the disk that compacted history takes in this member, by
// having it take a snapshot. One that may not, under PBFT, has nothing to do.
func (m *Member) Defragment(ctx context.Context) error {
	if byzantine(m.Node) {
		return nil
	}
	m.catchUpBriefly(ctx)
	m.awaitSweep(ctx)
	return m.Node.Snapshot(ctx)
}

// awaitSweep waits until the store has freed what was compacted before the call, which
// a snapshot would otherwise keep. The sweep needs a leader, so the wait ends without one.
func (m *Member) awaitSweep(ctx context.Context) {
	var compacted int64
	m.Node.ReadLocal(func() { compacted = m.store.Peek().Compacted() })
	repeat(ctx, minLookInterval, func() (unswept bool) {
		m.Node.ReadLocal(func() { unswept = !m.store.Peek().Swept(compacted) })
		return unswept && hasLeader(m.Node)
	})
}

package replica

import (
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica/wal"
)

func (r *Replica) journalOptions(owner engine.NodeID) journal.Options {
	return journal.Options{Owner: uint64(owner), SegmentSize: r.cfg.Limits.SegmentBytes}
}

// startLog connects the engine's records to the journal, and its packets to the network.
func (r *Replica) startLog(found *recovery) {
	r.log = wal.New(&r.Loop, wal.Config{
		Journal: r.journalOptions(r.identity.ID), CacheBytes: r.cfg.Limits.CacheBytes, SpareBytes: 2 * r.cfg.Limits.SnapshotBytes,
		SealAfter: 2 * r.cfg.HeartbeatInterval, Synced: r.synced,
	}, found.journal, found.Records)
	r.outbox = outbox{log: r.log, send: r.send, lines: map[engine.NodeID][]*linedUp{}}
}

func (r *Replica) synced(durable engine.WriteSeq, took time.Duration) {
	r.health.Syncs.Observe(took)
	r.engine.Durable(r.Now, durable)
}

// recordDecided writes the last group of a member that is stopping. Its next boot then
// knows every write that it has acknowledged from one that was never decided.
func (r *Replica) recordDecided() {
	r.engine.RecordDecided()
	if r.requireRaisedVersions(r.engineOut.Records); r.upgrading.saving == 0 && r.phase != halted {
		r.log.Add(r.engineOut)
		r.log.Drain()
	}
}

package replica

import (
	"log/slog"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/wal"
	"github.com/synod/synod/internal/consensus/transfer"
)

// recovery is what a boot reads from the snapshot and the journal.
type recovery struct {
	datadir.Contents
	wal.Replay
	archive process.File
	journal *journal.Journal
}

// recover reads all that the directory holds, and changes nothing. So a directory that
// is refused, or set aside as damaged, stays as it was found.
func (r *Replica) recover() {
	limits := r.cfg.Limits
	found := &recovery{Replay: wal.Replay{Out: new(engine.Output)}}
	cfg := engine.Config{
		Self: r.identity.ID, Out: found.Out, Rand: r.cfg.Rand,
		ElectionTimeout: r.cfg.ElectionTimeout, HeartbeatInterval: r.cfg.HeartbeatInterval, StallTimeout: r.cfg.stallTimeout(),
		WindowBytes: limits.WindowBytes, RetainBytes: limits.SnapshotBytes / 2, BatchBytes: limits.BatchBytes,
	}
	if r.trust.signs {
		cfg.Signer = r.signer
	}
	found.Engine = r.cfg.NewEngine(cfg)
	self, options := r.identity, r.cfg.journalOptions(r.identity.ID)
	_, archives := r.cfg.Machine.(machine.ArchivingMachine)
	r.Run(process.LaneJournal, func(disk process.Disk) (loop.Completion, error) {
		var err error
		found.Contents, err = datadir.Read(disk, self)
		if err == nil && archives {
			err = archive.Check(disk, datadir.ArchiveName(self.ID), found.Meta.Archive)
		}
		var log *journal.Recovery
		if err == nil {
			log, err = journal.Recover(disk, options, found.Visit)
		}
		if datadir.IsDamage(err) {
			return func() { r.repair(found, err) }, nil
		}
		return func() { r.reopen(found, log, archives) }, err
	})
}

// reopen makes the first change to the directory, unless the engine finds that the
// snapshot and the journal do not fit together.
func (r *Replica) reopen(found *recovery, log *journal.Recovery, archives bool) {
	if err := found.Engine.Start(r.Now, found.Meta); err != nil {
		r.repair(found, err)
		return
	}
	self := r.identity.ID
	r.Run(process.LaneJournal, func(disk process.Disk) (loop.Completion, error) {
		err := found.Tidy(disk, self) // first, as the disk may be full
		if err == nil {
			err = datadir.SetAside(disk, self)
		}
		if err == nil && archives {
			found.archive, err = archive.Open(disk, datadir.ArchiveName(self))
		}
		var repairs journal.Repairs
		if err == nil {
			found.journal, repairs, err = log.Resume()
		}
		return func() {
			r.reportRepairs(repairs)
			r.start(found)
		}, err
	})
}

func (r *Replica) reportRepairs(done journal.Repairs) {
	if done.Mended > 0 {
		r.Out.Log(slog.LevelWarn, "mended wrong bits at the end of the journal; check this machine's disk and memory",
			"dir", r.cfg.Dir, "file", done.Segment, "records", done.Mended)
	}
	if done.Dropped == 0 {
		return
	}
	attrs := []any{"dir", r.cfg.Dir, "file", done.Segment, "offset", done.Offset, "bytes", done.Dropped}
	if done.CopyErr != nil {
		attrs = append(attrs, "not_copied", done.CopyErr.Error())
	} else {
		attrs = append(attrs, "copy", done.Copy)
	}
	r.Out.Log(slog.LevelWarn, "dropped an unfinished write from the end of the journal", attrs...)
}

// start completes the parts with what was found, and lets the member run.
func (r *Replica) start(found *recovery) {
	r.phase, r.engine, r.engineOut = running, found.Engine, found.Out
	r.lookAtEngine()
	r.startLog(found)
	r.startTransfers(found)
	r.applier.start(r.log, found.archive)
	r.upgrading.heardAllAt = r.Now.Add(r.cfg.lapse())
	r.upgrading.require(found.Meta.Version)
	r.histories.start(r.log, found.Meta, r.proposals.nonce)
	if !r.identity.Bootstrap.MayWrite(r.cfg.Self.Name) {
		r.proposals.cancelAll(ErrNotPermitted) // they came before the bootstrap record was known
	}
	if found.Conflicting {
		r.histories.condemnConflicting()
	}
	if found.Diverged {
		r.quarantine.condemnDiverged()
	}
}

// startLog connects the engine's records to the journal, and its packets to the network.
func (r *Replica) startLog(found *recovery) {
	r.log = wal.New(&r.Loop, wal.Config{
		Journal: r.cfg.journalOptions(r.identity.ID), CacheBytes: r.cfg.Limits.CacheBytes, SpareBytes: 2 * r.cfg.Limits.SnapshotBytes,
		SealAfter: 2 * r.cfg.HeartbeatInterval,
		Synced: func(durable engine.WriteSeq, took time.Duration) {
			r.health.Syncs.Observe(took)
			r.engine.Durable(r.Now, durable)
		},
	}, found.journal, found.Records)
	r.outbox = outbox{log: r.log, send: r.net.send, lines: map[engine.NodeID][]*linedUp{}}
}

// startTransfers hands package transfer the files, and its own three frames.
func (r *Replica) startTransfers(found *recovery) {
	r.snapshots.files = transfer.NewFiles(r.identity.ID, found.Meta, found.archive)
	r.sender = transfer.Sender{Loop: &r.Loop, Files: &r.snapshots.files, Send: func(to engine.NodeID, m transfer.Chunk) { r.net.send(to, chunk(m)) }}
	r.fetcher = transfer.Fetcher{
		Loop: &r.Loop, Files: &r.snapshots.files, ChunkBytes: r.cfg.Limits.ChunkBytes, Halt: r.halt,
		Ask:    func(peer engine.NodeID, m transfer.Request) { r.net.send(peer, chunkRequest(m)) },
		Reject: func(peer engine.NodeID, slot engine.Slot) { r.net.send(peer, badSnapshot{slot: slot}) },
		Installed: func(meta engine.SnapshotMeta) {
			r.upgrading.require(meta.Version)
			r.snapshots.stored(meta)
		},
	}
}

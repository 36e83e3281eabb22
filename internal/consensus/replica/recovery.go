package replica

import (
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/wal"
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
	found := new(recovery)
	cfg := engine.Config{
		Self: r.identity.ID, Out: &found.Out, Rand: r.cfg.Rand,
		ElectionTimeout: r.cfg.ElectionTimeout, HeartbeatInterval: r.cfg.HeartbeatInterval, StallTimeout: r.cfg.stallTimeout(),
		WindowBytes: limits.WindowBytes, RetainBytes: limits.SnapshotBytes / 2, BatchBytes: limits.BatchBytes,
	}
	if r.trust.signs {
		cfg.Signer = r.signer
	}
	found.Engine = r.cfg.NewEngine(cfg)
	self, options := r.identity, r.journalOptions(r.identity.ID)
	_, archives := r.cfg.Machine.(machine.ArchivingMachine)
	r.Run(process.LaneJournal, func(disk process.Disk) (loop.Completion, error) {
		var err error
		found.Contents, err = datadir.Read(disk, self)
		if err == nil && archives {
			err = archive.Check(disk, datadir.ArchiveName(self.ID), found.Checkpoint.Archive)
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
	if err := found.Engine.Start(r.Now, found.Checkpoint); err != nil {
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

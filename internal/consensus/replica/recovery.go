package replica

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// recovery is what a boot reads from the snapshot and the journal.
type recovery struct {
	engine      engine.Engine
	out         *engine.Output
	snapshot    string // the name of the newest, if there is one
	checkpoint  engine.Checkpoint
	archive     process.File
	journal     *journal.Journal
	records     []written
	diverged    bool
	conflicting bool
}

// recover reads all that the directory holds, and changes nothing. So a directory that
// is refused, or set aside as damaged, stays as it was found.
func (r *Replica) recover() {
	limits := r.cfg.Limits
	found := &recovery{out: new(engine.Output), checkpoint: engine.Checkpoint{Membership: r.identity.charter.membership()}}
	cfg := engine.Config{
		Self: r.identity.id, Out: found.out, Rand: r.cfg.Rand,
		ElectionTimeout: r.cfg.ElectionTimeout, HeartbeatInterval: r.cfg.HeartbeatInterval, StallTimeout: r.cfg.stallTimeout(),
		WindowBytes: limits.WindowBytes, RetainBytes: limits.SnapshotBytes / 2, BatchBytes: limits.BatchBytes,
	}
	if r.wary() {
		cfg.Notary = r.notary
	}
	found.engine = r.cfg.NewEngine(cfg)
	self, options := r.identity, r.journalOptions(r.identity.id)
	_, archives := r.cfg.Machine.(machine.ArchivingMachine)
	r.run(process.LaneJournal, func(disk process.Disk) (completion, error) {
		err := found.readMarks(disk, self.id)
		if err == nil {
			err = found.readSnapshot(disk, self)
		}
		if err == nil && archives {
			err = archive.Check(disk, archiveName(self.id), found.checkpoint.Archive)
		}
		var log *journal.Recovery
		if err == nil {
			log, err = journal.Recover(disk, options, found.replay)
		}
		if isDamage(err) {
			return func() { r.repair(found, err) }, nil
		}
		return func() { r.reopen(found, log, archives) }, err
	})
}

// reopen makes the first change to the directory, unless the engine finds that the
// snapshot and the journal do not fit together.
func (r *Replica) reopen(found *recovery, log *journal.Recovery, archives bool) {
	if err := found.engine.Start(r.now, found.checkpoint); err != nil {
		r.repair(found, err)
		return
	}
	self := r.identity.id
	r.run(process.LaneJournal, func(disk process.Disk) (completion, error) {
		err := found.tidy(disk, self) // first, as the disk may be full
		if err == nil {
			err = setAside(disk, self)
		}
		if err == nil && archives {
			found.archive, err = archive.Open(disk, archiveName(self))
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
		r.out.Log(slog.LevelWarn, "mended wrong bits at the end of the journal; check this machine's disk and memory",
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
	r.out.Log(slog.LevelWarn, "dropped an unfinished write from the end of the journal", attrs...)
}

// readMarks looks for the empty files that keep a member in quarantine.
func (found *recovery) readMarks(disk process.Disk, self engine.NodeID) error {
	names, err := disk.List()
	found.diverged, found.conflicting = slices.Contains(names, divergedName(self)), slices.Contains(names, conflictName(self))
	return err
}

// readSnapshot verifies the newest snapshot. The machine is restored later, so
// that damage is found before it has been touched.
func (found *recovery) readSnapshot(disk process.Disk, self identity) error {
	names, err := disk.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if owner, slot, ok := parseSnapshotName(name); ok && owner == self.id && slot != 0 {
			found.snapshot = name
		}
	}
	switch {
	case found.snapshot != "":
		found.checkpoint, err = verifySnapshot(disk, found.snapshot)
	case self.charter.seed != "" && engine.Includes(self.charter.founders, self.id):
		err = fmt.Errorf("%w: the one that this member was restored with is missing", snapshot.ErrDamaged)
	}
	return err
}

// tidy removes the other snapshots, and the seed, which has become one of them.
func (found *recovery) tidy(disk process.Disk, self engine.NodeID) error {
	return removeFilesIf(disk, func(name string) bool {
		owner, _, ok := parseSnapshotName(name)
		return ok && owner == self && name != found.snapshot || name == seedName
	})
}

func (found *recovery) replay(record journal.Record, at journal.Location) error {
	found.records = append(found.records, written{location: at, size: int64(len(record.Batch))})
	found.out.LastWrite++
	if err := found.engine.Replay(found.out.LastWrite, record.Head, len(record.Batch)); err != nil {
		return fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return nil
}

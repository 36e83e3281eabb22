package replica

import (
	"fmt"

	"github.com/synod/synod/internal/engine"
	"github.com/synod/synod/internal/journal"
	"github.com/synod/synod/internal/process"
	"github.com/synod/synod/internal/snapshot"
)

// recovery is what a boot reads from the snapshot and the journal.
type recovery struct {
	engine     engine.Engine
	out        *engine.Output
	snapshot   string // the name of the newest, if there is one
	checkpoint engine.Checkpoint
	archive    process.File
	journal    *journal.Journal
	records    []written
	diverged   bool
}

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
	self, options, sm := r.identity, r.journalOptions(r.identity.id), r.cfg.Machine
	r.run(process.LaneJournal, func(disk process.Disk) (completion, error) {
		err := found.readSnapshot(disk, self)
		if err == nil {
			err = found.tidy(disk, self.id)
		}
		if err == nil {
			found.diverged, err = hasDiverged(disk, self.id)
		}
		if err == nil {
			err = found.openArchive(disk, self.id, sm)
		}
		if err == nil {
			found.journal, err = journal.Open(disk, options, found.replay)
		}
		if isDamage(err) {
			return func() { r.repair(err) }, found.closeArchive()
		}
		return func() { r.start(found) }, err
	})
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

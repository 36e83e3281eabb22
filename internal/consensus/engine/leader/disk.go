package leader

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Disk follows an engine's records to the disk. It tells when the disk has
// hung, and when a quiet engine should write its state.
type Disk struct {
	Durable engine.WriteSeq
	// Decided is the last slot that a record shows to be decided.
	Decided    engine.Slot
	polled     engine.WriteSeq // the newest record as of the last Poll
	progressAt process.Time    // when a write last ended, or began after a rest
}

// Synced notes that the records up to through are durable.
func (d *Disk) Synced(now process.Time, through engine.WriteSeq) {
	d.Durable, d.progressAt = through, now
}

// Stalled reports whether the disk has hung.
func (d *Disk) Stalled(now process.Time, cfg *engine.Config) bool {
	return d.Durable < d.polled && now.Sub(d.progressAt) >= cfg.StallTimeout
}

// Poll times the disk, and calls save if the engine should write its state now. It
// returns when to poll again. A busy disk gets no such write.
//
// What the engine has decided beyond what its records show is
// saved once things are quiet, so that a node which restarts alone serves local
// reads from a recent state.
//
// undecided says that it leads, and has a proposal open. Only writes are timed, and
// it may be waiting on a read, so it writes something to learn whether its disk has hung.
// So does a node that has just asked for a snapshot, since it is sent no log meanwhile.
func (d *Disk) Poll(now process.Time, cfg *engine.Config, decided engine.Slot, undecided bool, save func() engine.WriteSeq) (wake process.Time) {
	wake = process.Never
	switch unsaved, quietAt := decided > d.Decided, d.progressAt.Add(cfg.HeartbeatInterval); {
	case d.Durable != cfg.Out.LastWrite:
	case unsaved && now < quietAt:
		wake = quietAt
	case unsaved || (undecided || cfg.Out.Fetch != 0) && now.Sub(d.progressAt) >= cfg.ElectionTimeout:
		save()
	}
	if d.Durable >= d.polled && d.Durable < cfg.Out.LastWrite {
		d.progressAt = now
	}
	d.polled = cfg.Out.LastWrite
	return wake
}

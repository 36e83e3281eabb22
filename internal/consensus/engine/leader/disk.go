package engine

import "github.com/synod/synod/internal/base/process"

// DiskProgress follows an engine's records to the disk. It tells when the disk has
// hung, and when a quiet engine should write its state.
type DiskProgress struct {
	Durable    WriteSeq
	polled     WriteSeq     // the newest record as of the last Poll
	progressAt process.Time // when a write last ended, or began after a rest
}

// Synced notes that the records up to through are durable.
func (d *DiskProgress) Synced(now process.Time, through WriteSeq) {
	d.Durable, d.progressAt = through, now
}

// Polled notes the newest record at the end of a Poll.
func (d *DiskProgress) Polled(now process.Time, last WriteSeq) {
	if d.Durable >= d.polled && d.Durable < last {
		d.progressAt = now
	}
	d.polled = last
}

// Stalled reports whether the disk has hung.
func (d *DiskProgress) Stalled(now process.Time, cfg *Config) bool {
	return d.Durable < d.polled && now.Sub(d.progressAt) >= cfg.StallTimeout
}

// SaveDue reports whether an engine whose newest record is last should write its
// state now, and otherwise when to ask again. A busy disk gets no such write.
//
// unsaved says that the engine has decided more than its records show. That is
// saved once things are quiet, so that a node which restarts alone serves local
// reads from a recent state.
//
// undecided says that it leads, and has a proposal open. Only writes are timed, and
// it may be waiting on a read, so it writes something to learn whether its disk has hung.
func (d *DiskProgress) SaveDue(now process.Time, cfg *Config, last WriteSeq, unsaved, undecided bool) (due bool, wake process.Time) {
	if d.Durable != last {
		return false, process.Never
	}
	if quietAt := d.progressAt.Add(cfg.HeartbeatInterval); unsaved && now < quietAt {
		return false, quietAt
	}
	return unsaved || undecided && now.Sub(d.progressAt) >= cfg.ElectionTimeout, process.Never
}

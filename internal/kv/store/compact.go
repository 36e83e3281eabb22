package store

import "time"

// Compaction has two halves. The command only moves the revision below which
// requests are refused. The sweep then frees the versions, a step per batch, so
// that no batch stalls. It starts after a grace, in which the watchers that were
// open already can still read what was written just before the command.
const sweepGrace = time.Second

type sweep struct {
	target int64         // the next floor, if it is above the present one
	due    time.Duration // when the floor moves to target
	mark   uint64        // the next serial, as of the last batch
}

func (s *Store) compact(rev int64) Error {
	switch h := &s.state.history; {
	case rev <= h.compacted:
		return ErrCompacted
	case rev > h.rev:
		return ErrFutureRevision
	}
	s.state.history.compacted = rev
	s.state.releaseHistory()
	s.state.scheduleSweep()
	return 0
}

// scheduleSweep starts a grace, unless one is running: frequent compactions must
// not put the sweep off for ever.
func (v *View) scheduleSweep() {
	if h := &v.history; v.sweep.target == h.floor && h.compacted > h.floor {
		v.sweep.target, v.sweep.due = h.compacted, v.now+sweepGrace
	}
}

// sweepable reports whether the change with this serial is below the floor.
func (v *View) sweepable(serial uint64) bool { return v.history.precedes(serial, v.history.floor) }

// precedes reports whether there is a change with this serial, made before rev.
func (h *History) precedes(serial uint64, rev int64) bool {
	return serial < h.changes.next && h.changes.at(serial).revision() < rev
}

// Swept reports whether the sweep has freed what it will for a compaction at rev.
// What that revision itself replaced stays until the next.
func (v *View) Swept(rev int64) bool {
	h := &v.history
	return h.floor >= rev && !h.precedes(h.changes.first, rev)
}

func (v *View) nextSweep() (at time.Duration, ok bool) {
	if v.sweepable(v.history.changes.first) {
		return v.now, true
	}
	if v.sweep.target > v.history.floor {
		return v.sweep.due, true
	}
	return 0, false
}

func (s *Store) sweepSome() {
	v := &s.state
	if v.sweep.target > v.history.floor && v.now >= v.sweep.due {
		s.holdPresent()
		v.history.floor = v.sweep.target
		v.scheduleSweep()
	}
	changes := &v.history.changes
	serial, limit := changes.first, changes.first+v.limits.SweepStep+changes.next-v.sweep.mark
	for ; serial < limit && v.sweepable(serial); serial++ {
		v.sweepChange(changes.cell(serial))
	}
	if serial > changes.first {
		changes.dropBefore(serial)
	}
	v.sweep.mark = changes.next
}

// sweepChange forgets a change below the floor, if it is its key's last
// tombstone. The version that it replaced goes with its place in history.
func (v *View) sweepChange(c *change) {
	if !c.made.tombstone() {
		return
	}
	if last, ok := v.dead.Get(c.made.key()); ok && last.serial() == c.made.serial() {
		v.dead.Delete(last.key())
	}
}

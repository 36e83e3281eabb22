package search

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/cluster"
)

func (h *harm) cutPower() string {
	h.keepDown(h.target)
	h.target.PowerCut()
	return h.target.Name + " loses power"
}

func (h *harm) powerCut() string {
	if h.random.IntN(3) > 0 {
		return h.cutPower()
	}
	for _, m := range h.present() {
		h.keepDown(m)
		m.PowerCut()
	}
	return "every member loses power"
}

// whenEnded calls fn just after the member's process next ends, unless the time
// of faults is over by then.
func (h *harm) whenEnded(m *cluster.Member, fn func()) {
	h.awaitingEnd[m] = append(h.awaitingEnd[m], fn)
}

// tornWrite kills a member in the middle of its disk work. If it is down, that
// is in the middle of its recovery.
func (h *harm) tornWrite() string {
	m, operations := h.target, h.random.IntN(1<<h.random.IntN(7))
	m.Disk.DieAfter(operations)
	if h.random.IntN(4) == 0 {
		return fmt.Sprintf("%s will be killed after %d disk operations", m.Name, operations)
	}
	h.whenEnded(m, m.PowerCut)
	return fmt.Sprintf("%s will lose power after %d disk operations", m.Name, operations)
}

// failedSync lets the member restart with the page cache still lying about what
// is on the disk, and cuts the power later.
func (h *harm) failedSync() string {
	m := h.target
	m.Disk.FailSyncAfter(h.random.IntN(4))
	h.OnHeal(m.PowerCut)
	return fmt.Sprintf("a sync of %s will fail, and then its power", m.Name)
}

func (h *harm) stall() string {
	h.OnHeal(h.target.StallDisk())
	return fmt.Sprintf("the disk of %s hangs", h.target.Name)
}

func (h *harm) fullDisk() string {
	h.target.Disk.SetFull(true)
	h.OnHeal(func() { h.target.Disk.SetFull(false) })
	return fmt.Sprintf("the disk of %s is full", h.target.Name)
}

// mayDestroy reports whether the cluster can afford to lose a member's data.
func (r *run) mayDestroy(m *cluster.Member) bool {
	return r.Decided() > 0 && !r.changing() && !m.Damaged && !m.Removed() &&
		r.HasQuorum(func(seat engine.Member) bool { return seat.Name != m.Name && r.dependable(seat) })
}

func (h *harm) wipe() string {
	m := h.target
	if !h.mayDestroy(m) {
		return ""
	}
	h.keepDown(m)
	m.Wipe()
	return fmt.Sprintf("the directory of %s is wiped", m.Name)
}

// rot flips a bit: in any file after a clean stop, in the last writes after a power
// cut, or under a running member in a file that is no longer being written.
func (h *harm) rot() string {
	m := h.target
	if !h.mayDestroy(m) || !m.Status.Recovered || m.Status.Applied == 0 {
		return ""
	}
	switch h.random.IntN(5) {
	case 0:
		return h.rotOfferedSnapshot()
	case 1:
		return h.rotLastWrites()
	}
	if h.random.IntN(2) == 0 {
		h.whenEnded(m, func() {
			if errors.Is(m.Err, replica.ErrStopped) && !m.Running() && h.mayDestroy(m) {
				m.Rot(pick(h.random, m.Disk.Names()))
			}
		})
		m.Stop()
		return fmt.Sprintf("%s is shut down, and one of its files rots", m.Name)
	}
	files := slices.DeleteFunc(m.Disk.Names(), func(name string) bool { return strings.HasPrefix(name, "journal") })
	if segments := m.JournalFiles(); len(segments) > 3 { // the last two may be spares
		files = append(files, segments[0])
	}
	return h.rotOneOf(files)
}

func (h *harm) rotOneOf(files []string) string {
	m, file := h.target, pick(h.random, files)
	m.Rot(file)
	h.OnHeal(m.Kill) // it finds out at its next boot, if not before
	return fmt.Sprintf("file %s of %s rots", file, m.Name)
}

// rotLastWrites aims at the records that nothing on the disk may yet call synced.
func (h *harm) rotLastWrites() string {
	m := h.target
	cut := h.cutPower()
	file, last, ok := m.LastRecord()
	if !ok {
		return cut
	}
	m.Damaged = m.Disk.Rot(file, int64(last.Offset)+h.random.Int64N(int64(last.Size))) == nil
	return cut + ", and its last record rots"
}

// rotOfferedSnapshot waits until a snapshot is needed, as most are never read.
func (h *harm) rotOfferedSnapshot() string {
	rot := func(h *harm) string {
		m := h.target
		files := slices.DeleteFunc(m.Disk.Names(), func(name string) bool { return !strings.HasPrefix(name, "snapshot") })
		if len(files) == 0 || !h.mayDestroy(m) || !m.Status.Recovered {
			return ""
		}
		return h.rotOneOf(files)
	}
	h.ambushes = append(h.ambushes, ambush{
		awaits: func(_ *cluster.Member, kind string) bool { return kind == h.tactics.offer },
		spring: func(from *cluster.Member) { h.within(0, func() { h.begin(h.blowAt(from), rot) }) },
	})
	return "the next snapshot to be offered will rot"
}

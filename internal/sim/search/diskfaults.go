package search

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

func cutPower(in *injection) string {
	in.keepDown(in.target)
	in.target.PowerCut()
	return in.target.Name + " loses power"
}

func powerCut(in *injection) string {
	if in.Random.IntN(3) > 0 {
		sound := in.target.Status.Recovered
		cut := cutPower(in)
		if sound && in.Random.IntN(4) == 0 && in.target.Tear() {
			cut += ", in the middle of a record"
		}
		return cut
	}
	for _, m := range in.Present() {
		in.keepDown(m)
		m.PowerCut()
	}
	return "every member loses power"
}

// tornWrite kills a member in the middle of its disk work. If it is down, that
// is in the middle of its recovery.
func tornWrite(in *injection) string {
	m, operations := in.target, in.Random.IntN(1<<in.Random.IntN(7))
	m.Disk.DieAfter(operations)
	if in.Random.IntN(4) == 0 {
		return fmt.Sprintf("%s will be killed after %d disk operations", m.Name, operations)
	}
	in.whenEnded(m.PowerCut)
	return fmt.Sprintf("%s will lose power after %d disk operations", m.Name, operations)
}

// failedSync lets the member restart with the page cache still lying about what
// is on the disk, and cuts the power later. In half the cases the member is first
// killed in the middle of its disk work, so that the sync is one of its recovery.
func failedSync(in *injection) string {
	m, syncs, healed := in.target, in.Random.IntN(4), false
	in.OnHeal(func() {
		healed = true
		m.PowerCut()
	})
	if !m.Running() || in.Random.IntN(2) == 0 {
		m.Disk.FailSyncAfter(syncs)
		return fmt.Sprintf("a sync of %s will fail, and then its power", m.Name)
	}
	m.Disk.DieAfter(in.Random.IntN(8))
	in.whenEnded(func() {
		if !healed {
			m.Disk.FailSyncAfter(syncs)
		}
	})
	return fmt.Sprintf("%s will be killed, a sync will fail as it restarts, and then its power", m.Name)
}

func stall(in *injection) string {
	if !in.lastsAsLongAsTheProcess() {
		return ""
	}
	in.OnHeal(in.target.StallDisk())
	return fmt.Sprintf("the disk of %s hangs", in.target.Name)
}

func fullDisk(in *injection) string {
	if !in.claims("free space") {
		return ""
	}
	in.target.Disk.SetFull(true)
	in.OnHeal(func() { in.target.Disk.SetFull(false) })
	return fmt.Sprintf("the disk of %s is full", in.target.Name)
}

func wipe(in *injection) string {
	if !in.operator.mayDestroy(in.target) {
		return ""
	}
	return wipeAnyway(in)
}

func wipeAnyway(in *injection) string {
	m := in.target
	in.keepDown(m)
	m.Wipe()
	return fmt.Sprintf("the directory of %s is wiped", m.Name)
}

// rot flips a bit: in any file after a clean stop, in the last segment after a power
// cut, or under a running member in a file that is no longer being written.
func rot(in *injection) string {
	m := in.target
	if !in.operator.mayDestroy(m) || !m.Status.Recovered || m.Status.Applied == 0 {
		return ""
	}
	switch in.Random.IntN(6) {
	case 0:
		return rotOfferedSnapshot(in)
	case 1, 2:
		return rotAfterPowerCut(in)
	}
	if in.Random.IntN(2) == 0 {
		in.whenEnded(func() {
			if errors.Is(m.Err, replica.ErrStopped) && !m.Running() && in.operator.mayDestroy(m) {
				m.Rot(sim.Pick(in.Random, m.Disk.Names()))
			}
		})
		m.Stop()
		return fmt.Sprintf("%s is shut down, and one of its files rots", m.Name)
	}
	files := slices.DeleteFunc(m.Disk.Names(), func(name string) bool { return strings.HasPrefix(name, "journal") })
	if segments := m.JournalFiles(); len(segments) > 3 { // the last two may be spares
		files = append(files, segments[0])
	}
	return rotOneOf(in, files)
}

func rotOneOf(in *injection, files []string) string {
	m, file := in.target, sim.Pick(in.Random, files)
	m.Rot(file)
	in.OnHeal(m.Kill) // it finds out at its next boot, if not before
	return fmt.Sprintf("file %s of %s rots", file, m.Name)
}

// rotAfterPowerCut cuts the power now, or in the middle of a write.
func rotAfterPowerCut(in *injection) string {
	m := in.target
	if in.Random.IntN(3) > 0 {
		cut := cutPower(in)
		rotLastSegment(in)
		return cut + ", and its last segment rots"
	}
	m.Disk.DieAfter(in.Random.IntN(8))
	in.whenEnded(func() {
		if !m.Running() && in.operator.mayDestroy(m) {
			m.PowerCut()
			rotLastSegment(in)
		}
	})
	return m.Name + " will lose power in a write, and its last segment will rot"
}

// rotLastSegment mostly aims at the records that nothing on the disk may yet call synced.
func rotLastSegment(in *injection) {
	m := in.target
	if file, last, ok := m.LastRecord(); ok {
		end := int64(last.Offset + last.Size)
		reach := sim.Pick(in.Random, []int64{int64(last.Size), int64(last.Size), min(process.SectorSize, end), end})
		m.Damaged = m.Disk.Rot(file, end-1-in.Random.Int64N(reach)) == nil || m.Damaged
	}
}

// loseTail stops a member uncleanly, and zeroes or cuts off the end of its journal. It first
// lets the member write on for a moment, as the loss of less may pass for an unfinished write.
func loseTail(in *injection) string {
	m := in.target
	if !m.Status.Recovered {
		return ""
	}
	file, last, ok := m.LastRecord()
	if !ok {
		return ""
	}
	from, owner := int64(last.Offset), m.Incarnation
	if in.Random.IntN(2) == 0 {
		from = max(from/process.SectorSize-in.Random.Int64N(4), 0) * process.SectorSize
	}
	in.After(cluster.LastMoment, func() {
		in.onceThat(m.NextWrite(), 300*time.Millisecond, func() {
			if m.Status.Recovered && m.Incarnation == owner {
				in.against(m).begin(func(in *injection) string { return cutTail(in, file, from) })
			}
		})
	})
	return fmt.Sprintf("%s will lose its journal from %s, offset %d", m.Name, file, from)
}

// cutTail is the blow of loseTail. A sole member has nobody to resync from, and can only refuse
// to start. So it gets its bytes back in the end, as from a repair of its file system.
func cutTail(in *injection, file string, from int64) string {
	m, sole := in.target, len(in.Members) == 1
	if sole && (m.Damaged || !in.HasDecided()) || !sole && !in.operator.mayDestroy(m) {
		return ""
	}
	if m.Kill(); in.Random.IntN(2) == 0 {
		m.PowerCut()
	}
	mend, err := m.LoseTail(file, from, in.Random.IntN(3) == 0)
	if err != nil {
		return m.Name + " is killed" // the segment has been released
	}
	if sole {
		in.Length += 400 * time.Millisecond // for it to start
		in.OnHeal(m.Kill)
		in.OnHeal(mend)
	}
	return m.Name + " is killed, and the end of its journal is lost"
}

// rotOfferedSnapshot waits until a snapshot is needed, as most are never read.
func rotOfferedSnapshot(in *injection) string {
	rot := func(in *injection) string {
		m := in.target
		files := slices.DeleteFunc(m.Disk.Names(), func(name string) bool { return !strings.HasPrefix(name, "snapshot") })
		if len(files) == 0 || !in.operator.mayDestroy(m) || !m.Status.Recovered {
			return ""
		}
		return rotOneOf(in, files)
	}
	in.traps = append(in.traps, trap{
		awaits: func(_ *cluster.Member, kind string) bool { return kind == in.tactics.offer },
		spring: func(from *cluster.Member) { in.within(0, func() { in.against(from).begin(rot) }) },
	})
	return "the next snapshot to be offered will rot"
}

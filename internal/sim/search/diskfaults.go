package search

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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
		return cutPower(in)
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
// is on the disk, and cuts the power later.
func failedSync(in *injection) string {
	m := in.target
	m.Disk.FailSyncAfter(in.Random.IntN(4))
	in.OnHeal(m.PowerCut)
	return fmt.Sprintf("a sync of %s will fail, and then its power", m.Name)
}

func stall(in *injection) string {
	in.OnHeal(in.target.StallDisk())
	return fmt.Sprintf("the disk of %s hangs", in.target.Name)
}

func fullDisk(in *injection) string {
	in.target.Disk.SetFull(true)
	in.OnHeal(func() { in.target.Disk.SetFull(false) })
	return fmt.Sprintf("the disk of %s is full", in.target.Name)
}

func wipe(in *injection) string {
	m := in.target
	if !in.operator.mayDestroy(m) {
		return ""
	}
	in.keepDown(m)
	m.Wipe()
	return fmt.Sprintf("the directory of %s is wiped", m.Name)
}

// rot flips a bit: in any file after a clean stop, in the last writes after a power
// cut, or under a running member in a file that is no longer being written.
func rot(in *injection) string {
	m := in.target
	if !in.operator.mayDestroy(m) || !m.Status.Recovered || m.Status.Applied == 0 {
		return ""
	}
	switch in.Random.IntN(5) {
	case 0:
		return rotOfferedSnapshot(in)
	case 1:
		return rotLastWrites(in)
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

// rotLastWrites aims at the records that nothing on the disk may yet call synced.
func rotLastWrites(in *injection) string {
	m := in.target
	cut := cutPower(in)
	file, last, ok := m.LastRecord()
	if !ok {
		return cut
	}
	m.Damaged = m.Disk.Rot(file, int64(last.Offset)+in.Random.Int64N(int64(last.Size))) == nil
	return cut + ", and its last record rots"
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

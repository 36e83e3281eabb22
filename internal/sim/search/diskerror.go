package search

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

// diskError fails one operation of any kind: at once, in a recovery, or as a snapshot is installed.
// The disk works again after it, so no later error hides one that was ignored.
func diskError(in *injection) string {
	m := in.target
	switch in.Random.IntN(4) {
	case 0:
		return failOperation(in)
	case 1:
		in.lookout.await(cluster.Installing, func(m *cluster.Member) {
			in.within(0, func() { in.against(m).begin(failOperation) })
		})
		return "the disk of the next member to fetch a snapshot will fail once"
	}
	m.Kill()
	return m.Name + " is killed, and " + failOperation(in)
}

// failOperation draws a kind of operation or of file, since nearly all are writes and syncs of the journal.
func failOperation(in *injection) string {
	m, f := in.target, simdisk.Failure{After: in.Random.IntN(1 << in.Random.IntN(4))}
	switch names := m.Disk.Names(); {
	case in.Random.IntN(4) == 0:
		f.After = in.Random.IntN(32)
	case in.Random.IntN(2) == 0 && len(names) > 0:
		f.Prefix, _, _ = strings.Cut(sim.Pick(in.Random, names), "-")
	default:
		f.Op = sim.Pick(in.Random, simdisk.Ops)
	}
	m.Disk.Fail(f)
	in.Length += 300 * time.Millisecond // for it to start
	in.OnHeal(m.Disk.Spare)
	if in.Random.IntN(2) == 0 {
		in.OnHeal(m.PowerCut)
	}
	return fmt.Sprintf("%s number %d on the files %s* of %s will fail", cmp.Or(f.Op, "operation"), f.After+1, f.Prefix, m.Name)
}

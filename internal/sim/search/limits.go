package search

import (
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

func drawLimits(random *rand.Rand, syncTime time.Duration) replica.Limits {
	limits := cluster.SmallLimits()
	// A batch must hold what arrives during a sync, or the cluster is overloaded
	// before any fault, and no bound on its progress is fair.
	limits.BatchBytes = max(64<<random.IntN(7), 32*syncTime.Milliseconds())
	limits.WindowBytes = 2 << 10 << random.IntN(5)
	limits.CacheBytes = 256 << random.IntN(7)
	limits.SegmentBytes = 4 << 10 << random.IntN(3)
	// With the smallest, a leader keeps next to no log behind its snapshot.
	limits.SnapshotBytes = sim.Pick(random, []int64{256, 256, 16 << 10, 32 << 10, 64 << 10, 128 << 10})
	limits.ChunkBytes = 512 << random.IntN(5)
	tighten(random, &limits.SealLagBytes, 256, 2<<10)
	tighten(random, &limits.Tables.PieceLifetime, 500*time.Millisecond, 2*time.Second)
	if random.IntN(2) == 0 {
		tightenQueues(random, &limits)
	}
	if random.IntN(3) == 0 {
		tightenTables(random, &limits)
	}
	return limits
}

// tighten gives a limit, one time in three, a value that the workload will reach. If all were
// tight at once, the first in a request's way would shield the rest.
func tighten[T any](random *rand.Rand, limit *T, values ...T) {
	if random.IntN(3) == 0 {
		*limit = sim.Pick(random, values)
	}
}

func tightenQueues(random *rand.Rand, l *replica.Limits) {
	tighten(random, &l.Calls, 16, 32)
	tighten(random, &l.ProposalBytes, 1<<10, 4<<10)
	tighten(random, &l.CarryBytes, 0)
	tighten(random, &l.ChunkSyncBytes, 512, 2<<10)
	tighten(random, &l.PacketBytes, 1, 1<<10)
	tighten(random, &l.AdminCalls, 1)
	tighten(random, &l.BundleCommands, 2, 4)
	tighten(random, &l.BundleSpan, 8, 32)
	tighten(random, &l.SmallBundles, 1, 4)
	tighten(random, &l.WaitingItems, 8, 16)
	tighten(random, &l.BatchItems, 8, 16)
	tighten(random, &l.HeldPackets, 16, 32)
	// A line has room for a window of packets in any case, so this counts only while those are large.
	tighten(random, &l.LinedUpPackets, 2, 8)
	tighten(random, &l.OpenSlots, 4, 16)
	tighten(random, &l.WholeBytes, 32, 128)
}

func tightenTables(random *rand.Rand, l *replica.Limits) {
	t := &l.Tables
	tighten(random, &t.SessionBytes, 0, 16, 256)
	tighten(random, &t.Requests, 64, 256)
	tighten(random, &t.RequestBytes, 256, 2<<10)
	tighten(random, &t.SmallResult, 8)
	tighten(random, &t.StaleSlack, 0)
	tighten(random, &t.StaleBytes, 16)
}

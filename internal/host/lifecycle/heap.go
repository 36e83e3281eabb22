package lifecycle

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Left alone, Go collects each time that the heap doubles. That suits neither
// end of a member's range: a heap of a few megabytes is collected a hundred times
// a second under load, and one of several gigabytes takes as many again.
const (
	minHeadroom = 64 << 20
	// The runtime scales its own least goal, of this size, by the percentage too.
	runtimeMinHeap = 4 << 20

	// A member is at rest if it allocates less than restBytes in a restPeriod.
	restPeriod = 2 * time.Second
	restBytes  = 2 << 20
	// Less garbage than this is not worth a collection at rest.
	minGarbage = 8 << 20
	// Compaction and expiry make garbage without allocating. So a member at rest
	// also collects on a timer, which waits longer the more there is to mark.
	minRecheck       = 4 * restPeriod
	recheckPerSecond = 4 << 20
)

// heedLimit has the collector work harder near the memory limit of a container, if there is one and the
// operator has set none. A tenth is left for what the runtime does not count, such as the program's text.
func heedLimit(containerLimit func() (uint64, error)) {
	if bytes, err := containerLimit(); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(min(bytes/10*9, math.MaxInt64)))
	}
}

// tuneHeap paces the collector until ctx ends, unless the operator has.
func tuneHeap(ctx context.Context) {
	heedLimit(memlimit.FromCgroup)
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		pace(ctx)
		go releaseAtRest(ctx)
	}
}

// pace sets the next heap goal, now and again after each collection.
func pace(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	roots := readMetrics("/gc/scan/stack:bytes", "/gc/scan/globals:bytes")
	debug.SetGCPercent(gcPercent(roots+readMetrics("/gc/heap/live:bytes"), roots+readMetrics("/gc/scan/heap:bytes")))
	// An object that is garbage from birth is cleaned up after the next collection.
	runtime.AddCleanup(new(*byte), pace, ctx)
}

// gcPercent returns how far a heap may grow, given how much of it is in use, and how
// much of that holds pointers. Those are what makes a collection dear. Keys and values
// hold none, so a store of large values is collected sooner, at little cost.
func gcPercent(live, scanned uint64) int {
	headroom := max(minHeadroom, live/4) + min(scanned, live)
	return int(100 * headroom / max(live, runtimeMinHeap))
}

// releaseAtRest gives the headroom back to the system while nothing needs it.
func releaseAtRest(ctx context.Context) {
	var atLastTick, atLastRelease uint64
	lastRelease := time.Now()
	for tick := time.Tick(restPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		allocated := readMetrics("/gc/heap/allocs:bytes")
		heap := heapUse{
			live:         readMetrics("/gc/heap/live:bytes"),
			sinceTick:    allocated - atLastTick,
			sinceRelease: allocated - atLastRelease,
			unreleased:   time.Since(lastRelease),
		}
		if heap.worthReleasing() {
			runtime.GC() // pooled buffers last through one collection
			debug.FreeOSMemory()
			atLastRelease, lastRelease = allocated, time.Now()
		}
		atLastTick = allocated
	}
}

type heapUse struct {
	live                    uint64        // bytes that the last collection kept
	sinceTick, sinceRelease uint64        // bytes allocated
	unreleased              time.Duration // since the last release
}

// worthReleasing weighs the garbage that there may be against the cost of
// finding it, which grows with the live heap.
func (h heapUse) worthReleasing() bool {
	recheck := max(minRecheck, time.Duration(h.live/recheckPerSecond)*time.Second)
	return h.sinceTick < restBytes && (h.sinceRelease > max(minGarbage, h.live/4) || h.unreleased >= recheck)
}

// readMetrics returns the sum of some of the runtime's metrics.
func readMetrics(names ...string) (sum uint64) {
	for _, name := range names {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		sum += sample[0].Value.Uint64()
	}
	return sum
}

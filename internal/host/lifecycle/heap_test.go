package lifecycle

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestHeapGoal(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 1600}, {8, 8, 900}, {64, 0, 100}, {256, 0, 25}, {8192, 0, 25}, {8192, 2048, 50}, {1024, 4096, 125}} {
		if got := gcPercent(c.live*mib, c.scanned*mib); got != c.want {
			t.Errorf("with %d MiB live and %d scanned the heap may grow by %d%%, want %d%%", c.live, c.scanned, got, c.want)
		}
	}
	for _, c := range []struct {
		name string
		heap heapUse
		want bool
	}{
		{"just after load", heapUse{live: 5 * mib, sinceRelease: 100 * mib}, true},
		{"under load", heapUse{live: 5 * mib, sinceTick: 50 * mib, sinceRelease: 100 * mib, unreleased: time.Hour}, false},
		{"already released", heapUse{live: 5 * mib, sinceRelease: mib, unreleased: 2 * time.Second}, false},
		{"a sweep may have freed history since", heapUse{live: 40 * mib, unreleased: 10 * time.Second}, true},
		{"little beside a large heap", heapUse{live: 2048 * mib, sinceRelease: 100 * mib, unreleased: time.Minute}, false},
	} {
		if got := c.heap.worthReleasing(); got != c.want {
			t.Errorf("%s: release is %v", c.name, got)
		}
	}
}

func TestAContainersLimitIsHeededUnlessTheOperatorHasSetOne(t *testing.T) {
	const before = 7 << 40
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(before))
	for _, c := range []struct {
		variable string
		err      error
		want     int64
	}{{"", nil, 900 << 30}, {"", memlimit.ErrNoLimit, before}, {"off", nil, before}} {
		t.Setenv("GOMEMLIMIT", c.variable)
		heedLimit(func() (uint64, error) { return 1000 << 30, c.err })
		if got := debug.SetMemoryLimit(before); got != c.want {
			t.Errorf("with %+v the limit is %d", c, got)
		}
	}
}

func TestPacingFollowsEachCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	pace(t.Context())
	for range 3 {
		debug.SetGCPercent(100)
		for deadline := time.Now().Add(time.Minute); readMetrics("/gc/gogc:percent") == 100; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatal("the goal was not set again")
			}
		}
	}
}

package etcdapi

import (
	"context"
	"runtime/metrics"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

// worldStops counts those that were not the collector's.
func worldStops() (stops uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		stops += count
	}
	return stops
}

// It is not parallel, as another test may stop the world.
func TestNoOpenRouteStopsTheWorld(t *testing.T) {
	ctx := context.WithoutCancel(t.Context())
	m := startMember(ctx, t, aloneIn(t.TempDir()), Config{})
	for _, path := range []string{"/debug/vars", "/metrics", "/version", "/livez"} {
		before := worldStops()
		testkit.Same(t, path, []any{m.fetch(ctx, path, "")[:3], worldStops() - before}, []any{200, 0})
	}
}

package locksim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/mesh/averaging/lock"
)

// spreadOf gives the median, and the 5th and 95th percentiles.
func spreadOf(results []Result, figure func(Result) float64) string {
	return fmt.Sprintf("%g (%g–%g)", quantile(results, 0.5, figure), quantile(results, 0.05, figure), quantile(results, 0.95, figure))
}

func columnsOf(label string, results []Result) []string {
	return []string{
		label,
		spreadOf(results, func(r Result) float64 { return r.Seconds }),
		spreadOf(results, func(r Result) float64 { return float64(r.Exchanges) }),
		spreadOf(results, func(r Result) float64 { return float64(r.Occupied) }),
		spreadOf(results, func(r Result) float64 { return float64(r.TimedOut) }),
		spreadOf(results, finalError),
	}
}

func TestTheFiveNetworks(t *testing.T) {
	t.Parallel()
	for _, network := range WorkedNetworks {
		links := network.Links
		documented(t, columnsOf("original", thesis(links).with(original).runs(t, 1000))...)
		results := thesis(links).runs(t, 1000)
		documented(t, columnsOf("default", results)...)
		for i, r := range results {
			if slices.ContainsFunc(r.Estimates, func(colour []float64) bool { return !slices.Equal(colour, []float64{25, 25, 25}) }) {
				t.Fatalf("%s, run %d: the nodes end at %v", links, i, r.Estimates)
			}
		}
	}
}

func TestWhatLossCosts(t *testing.T) {
	t.Parallel()
	for _, percent := range []float64{10, 30} {
		f := thesis("01 12 23").with(losing(percent / 100))
		documented(t, fmt.Sprintf("%g%%", percent), spreadOf(f.with(original).runs(t, 200), finalError), spreadOf(f.runs(t, 200), finalError))
	}
}

func waiting(rounds func(neighbours int) float64) func(*Config) {
	return func(c *Config) {
		c.Wait = func(neighbours int) time.Duration {
			return time.Duration(rounds(max(neighbours, 1)) * float64(lock.DefaultRound))
		}
	}
}

func TestWakingWellConnectedNodesMoreOften(t *testing.T) {
	t.Parallel()
	for _, network := range []struct {
		name string
		family
	}{
		{"`star:4`", shape(t, "star:4")}, {"`star:10`", shape(t, "star:10")}, {"`full:4`", shape(t, "full:4")},
		{"`full:10`", shape(t, "full:10")}, {"ten nodes, 70% of links", tangle(0.7)}, {"`line:4`", shape(t, "line:4")},
	} {
		cells := []string{network.name}
		for _, f := range []family{
			network.with(waiting(func(int) float64 { return 16 })),
			network.with(waiting(func(int) float64 { return 32.0 / 3 })),
			network.with(waiting(func(d int) float64 { return 32 / float64(d) })),
			network.family,
		} {
			results := f.runs(t, 200)
			cells = append(cells, fmt.Sprintf("%g (%g)", quantile(results, 0.5, rounds), quantile(results, 0.95, rounds)))
		}
		documented(t, cells...)
	}
}

package storesim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestRandomFaults")
	seedCount = flag.Int("runs", 100, "how many seeds TestRandomFaults runs on each engine")
)

var _ search.Compacter = (*workload)(nil)

// gcPercent is that of the command.
const gcPercent = 800

func TestRandomFaults(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	for _, name := range engines.Names() {
		t.Run(name, func(t *testing.T) { reachEveryPath(t, name) })
	}
}

func reachEveryPath(t *testing.T, engine string) {
	missing := slices.Concat(cluster.Paths(engine), Paths, AccessPaths(engine), []string{search.PathFirstState})
	if kind, _ := engines.Find(engine); !kind.Byzantine {
		missing = append(missing, PathDigestReported, PathDivergenceNoticed, search.PathByAddress)
	}
	run := func(nodes int, faults string, first uint64, runs int) {
		reached := campaign(t, engine, nodes, faults, first, runs).Reached
		missing = slices.DeleteFunc(missing, func(path string) bool { return reached[path] > 0 })
	}
	run(0, "all", *firstSeed, *seedCount)
	// A snapshot seldom rots before it is fetched, even if little else goes wrong.
	// Any change of a format deals the runs anew, so no few seeds can be relied on.
	const step, most = 25, 400
	// Nor does a cluster often outgrow all its founders, unless there is only one.
	for done := uint64(0); slices.Contains(missing, cluster.PathSecondCluster) && done < most; done += step {
		run(1, "wiped-founder", *firstSeed+done, step)
	}
	for done := uint64(0); done == 0 || len(missing) > 0 && done < most; done += step {
		run(0, "rot,wipe,divergence", *firstSeed+done, step)
	}
	for done := uint64(0); len(missing) > 0 && done < most; done += step {
		run(0, "all", *firstSeed+uint64(*seedCount)+done, step)
	}
	for _, path := range missing {
		t.Errorf("no run reached the path %s", path)
	}
}

func campaign(t *testing.T, engine string, nodes int, faults string, first uint64, runs int) search.Summary {
	kinds, err := search.Kinds().Parse(faults)
	if err != nil {
		t.Fatal(err)
	}
	summary := search.Campaign(t.Context(), search.Config{Engine: engine, Nodes: nodes, NewWorkload: New, Kinds: kinds}, first, runs, func(search.Result) bool { return true })
	var size string
	if nodes != 0 {
		size = fmt.Sprint(" --nodes ", nodes)
	}
	for _, failed := range summary.Failures {
		t.Errorf("synod sim store --engine %s --seed %d --faults %s%s: %v", engine, failed.Seed, faults, size, failed.Violation)
	}
	t.Logf("faults %s: %d runs, %v, %d operations, %v", faults, summary.Runs, summary.Simulated, summary.Operations, summary.Reached)
	return summary
}

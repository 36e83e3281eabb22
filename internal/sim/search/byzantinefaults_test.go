package search

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/cluster"
)

// The checkers are worth something only if they notice when the engine must fail.
// Two traitors split the cluster in nearly every run, and in the others stall it.
func TestOneTraitorTooManySplitsTheCluster(t *testing.T) {
	cfg := Config{Engine: "pbft", Nodes: 4, Kinds: []string{"twins"}, NewWorkload: func() Workload { return new(chainWorkload) }}
	const runs = 10
	splits := 0
	for seed := uint64(1); seed <= runs; seed++ {
		cfg.Traitors = 1
		if survived := Run(cfg, seed); survived.Violation != nil || len(survived.Inflicted) == 0 {
			t.Errorf("seed %d, with one traitor of four and %d faults: %v", seed, len(survived.Inflicted), survived.Violation)
		}
		cfg.Traitors = 2
		if v := Run(cfg, seed).Violation; v == nil {
			t.Errorf("seed %d, with two traitors of four, violates nothing", seed)
		} else if v.Property == cluster.Agreement {
			splits++
		}
	}
	if splits < runs-2 {
		t.Errorf("two traitors of four broke agreement in only %d runs of %d", splits, runs)
	}
}

func TestATraitorWhoseTwinHasTakenItsPlaceIsBroughtBack(t *testing.T) {
	workload, cfg := new(chainWorkload), Config{Engine: "pbft", Nodes: 4}
	n := newNemesis(cfg, workload, newCluster(cfg, 1, workload, nil))
	t.Cleanup(n.EndTasks)
	m := n.Members[0]
	m.Kill()
	m.Traitor, m.Err = true, replica.ErrRemoved
	n.supervisor.ended(m)
	if n.Run(time.Second); !m.Running() {
		t.Errorf("it stays down: %v", m.Err)
	}
}

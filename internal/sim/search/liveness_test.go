package search

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// progressAt demands progress of a sound cluster whose links carry so many bytes a second.
func progressAt(t *testing.T, bandwidth int) (n *nemesis, took time.Duration) {
	workload := new(chainWorkload)
	cfg := Config{Engine: "raft", Nodes: 3, Kinds: []string{}}
	n = newNemesis(cfg, workload, newCluster(cfg, 1, workload, nil))
	t.Cleanup(n.EndTasks)
	for _, m := range n.Members {
		m.Start()
	}
	n.Run(3 * time.Second)
	n.Network.Bandwidth = bandwidth
	began := n.Now()
	demandProgress(n, fault.Fault{Kind: minorityKind})
	return n, n.Now() - began
}

func TestAWriteThatTakesSecondsIsProgress(t *testing.T) {
	if n, took := progressAt(t, 30); n.Violation != nil || took < 2*time.Second {
		t.Errorf("after %v the violation is %v, want none after a slow write", took, n.Violation)
	}
}

func TestAWriteThatOutlastsTheLimitIsNoProgress(t *testing.T) {
	if n, took := progressAt(t, 1); n.Violation == nil || n.Violation.Property != cluster.Liveness {
		t.Errorf("after %v the violation is %v, want one of liveness", took, n.Violation)
	}
}

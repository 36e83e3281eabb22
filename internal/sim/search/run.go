package search

import (
	"cmp"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// DefaultLength is how long faults come and go.
const DefaultLength = 15 * time.Second

// Run makes the run of one seed.
func Run(cfg Config, seed uint64) Result {
	cfg.Length, cfg.Rate = cmp.Or(cfg.Length, DefaultLength), cmp.Or(cfg.Rate, 100)
	cfg.Engine = cmp.Or(cfg.Engine, engines.All[0].Name)
	faults := cfg.schedule(seed).Only(cfg.Only)
	if cfg.Play != nil {
		return cfg.Play(cfg, seed, faults)
	}
	workload := cfg.NewWorkload()
	if varied, ok := workload.(Varied); ok {
		workload = varied.Variant(sim.NewRand(seed, 40))
	}
	n := newNemesis(cfg, workload, newCluster(cfg, seed, workload, faults))
	if slices.ContainsFunc(faults, func(f fault.Fault) bool { return f.Kind == fault.Replay.Name }) {
		n.replayer.record(n.Cluster, n.tactics.answers)
	}
	n.Guard(func() {
		if play(cfg, n, workload, between(faults, 0, cfg.Length+1)) {
			playSequels(n, faults)
		}
	})
	n.EndTasks()
	n.Guard(n.CloseViews)
	if library, ok := workload.(Library); ok {
		n.Guard(library.Close)
	}
	return ResultOf(&n.faults, seed, n.Founders, n.Acknowledged)
}

// newCluster draws a cluster, and returns its operator.
func newCluster(cfg Config, seed uint64, workload Workload, faults fault.Schedule) *operator {
	const ms = time.Millisecond
	random := sim.NewRand(seed, 1)
	nodes := sim.Pick(random, tacticsFor[cfg.Engine].sizes)
	o := &operator{diskTime: sim.Span{Least: ms / 10, Most: sim.Pick(random, []time.Duration{ms, ms, 5 * ms, 25 * ms})}}
	options := cluster.Options{
		Seed: seed, Engine: cfg.Engine, Founders: cmp.Or(cfg.Nodes, nodes), NewMachine: workload.NewMachine, Limits: drawLimits(random, o.diskTime.Most),
		SecondClusters: true, OnEvent: cfg.Trace, DigestEveryStep: cfg.DigestEveryStep,
	}
	if library, ok := workload.(Library); ok {
		options.OpenMachine, options.ComparedSlots = library.Opener(), sim.Pick(sim.NewRand(seed, 50), []int{4, 64, 1 << 10})
	}
	o.Cluster = found(options, workload, faults)
	o.Network.Latency.Most = sim.Pick(random, []time.Duration{ms / 2, ms / 2, 3 * ms, 15 * ms})
	if o.Kind.Byzantine && random.IntN(2) == 0 {
		o.NewObserver().Start()
	}
	for _, m := range o.Members {
		o.equip(m)
	}
	return o
}

// Rare ways to found a cluster.
const (
	PathByAddress  = "founded-by-addresses"
	PathFirstState = "founded-on-a-first-state"
)

// found draws how the cluster is founded. Voters that may lie are always listed by name.
func found(options cluster.Options, workload Workload, faults fault.Schedule) *cluster.Cluster {
	random := sim.NewRand(options.Seed, 41)
	kind, _ := engines.Find(options.Engine) // cluster.New reports a bad name
	options.ByAddress = random.IntN(4) == 0 && !kind.Byzantine
	if presetter, ok := workload.(Presetter); ok && !beginsOnLastRelease(faults) {
		options.FirstState = presetter.FirstState(random)
	}
	c := cluster.New(options)
	if options.ByAddress {
		c.Count(PathByAddress)
	}
	if options.FirstState != nil {
		c.Count(PathFirstState)
	}
	return c
}

func beginsOnLastRelease(faults fault.Schedule) bool {
	return slices.ContainsFunc(faults, func(f fault.Fault) bool { return f.Kind == fault.Upgrade.Name })
}

// play goes through the three phases of a chapter, and reports whether they have ended in a sound cluster.
func play(cfg Config, n *nemesis, workload Workload, faults fault.Schedule) (ended bool) {
	if beginsOnLastRelease(faults) {
		for _, m := range n.Members {
			m.Speaks = version.V1
			m.Unstart()
		}
	}
	workload.Begin(n.Cluster)
	if n.restorable != nil {
		n.operator.sequel = n.restorable.Sequel()
	}
	callers := startClients(n.Cluster, workload, cfg.Rate)
	var minority *fault.Fault
	for _, f := range faults {
		if f.Kind == minorityKind {
			minority = &f
		} else {
			n.After(f.At, func() { n.inflict(f) })
		}
	}
	n.Run(cfg.Length)
	n.stop()
	if minority != nil && n.Violation == nil {
		demandProgress(n, *minority)
	}
	callers.stopped = true
	if ended = n.Violation == nil && demandTermination(n.operator, callers); ended {
		workload.Finish()
		n.DemandRest()
	}
	n.Verify()
	return ended && n.Violation == nil && !n.InDoubt
}

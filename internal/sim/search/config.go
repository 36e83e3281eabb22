package search

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// A Workload is the state machine and the clients of one run. It draws only from
// the cluster's World.Rand, and reports through Cluster.Violate.
type Workload interface {
	NewMachine() machine.StateMachine
	// Begin is called once, before any time has passed.
	Begin(*cluster.Cluster)
	// Step starts one operation, on the given member if it likes.
	Step(*cluster.Member)
	// Finish makes the last checks, when every fault has healed and every member
	// has caught up. It may run the world further.
	Finish()
}

// A Varied is a Workload that gives way to another in some runs.
type Varied interface {
	// Variant returns the workload of a run. Its source is its own, so the choice changes nothing else.
	Variant(*rand.Rand) Workload
}

// A Presetter is a Workload that may found its cluster on a state of its own.
type Presetter interface {
	// FirstState returns its machine's snapshot, or nil. It is called before Begin, unless the last release founds the cluster.
	FirstState(*rand.Rand) []byte
}

// A Library is a Workload whose machine stands for a user's. The members compare its results.
type Library interface {
	// Opener returns the OpenMachine of [cluster.Options], or nil if the machine is not durable.
	Opener() func(database string) machine.StateMachine
	// Close is called when the run is over, and every view is closed.
	Close()
}

// A Compacter is a Workload whose state has a history that operators compact.
type Compacter interface{ Compact() }

// A Diverger is a Workload whose members compare their states.
type Diverger interface {
	// Diverge reports whether it has damaged the state in the memory of a member, which is running at
	// cluster version 2 or later. If so, it keeps Cluster.InDoubt set until the members have agreed again.
	Diverge(*cluster.Member) bool
}

// Config describes runs. Only NewWorkload is required.
type Config struct {
	NewWorkload func() Workload
	// Engine is the name of one of engines.All; by default, of the first.
	Engine string
	// Nodes is the number of founders. By default the seed draws it.
	Nodes int
	// Kinds lists the kinds of fault that may occur. Nil means all.
	Kinds []string
	// Traitors is how many members may lie. By default it is as many as the
	// engine is meant to survive.
	Traitors int
	// Only, unless nil, lists the numbers of the scheduled faults to keep.
	Only []int
	// Length is that of the first phase; DefaultLength by default.
	Length time.Duration
	// Rate is the operations per second; 100 by default.
	Rate int

	Trace           func(sim.Event)
	DigestEveryStep bool

	// Play, if set, takes the place of the cluster and the workload: it inflicts the
	// faults on processes of its own.
	Play func(cfg Config, seed uint64, faults []fault.Fault) Result
	// Schedule, if set, draws the faults for Play from a table of its own.
	Schedule func(cfg Config, seed uint64) fault.Schedule
}

// A Result is what came of one run.
type Result struct {
	Seed       uint64
	Nodes      int
	Violation  *sim.Violation
	Inflicted  []fault.Inflicted
	Simulated  time.Duration
	Operations int // acknowledged
	Digest     uint64
	Reached    map[string]int
}

// CheckOnly returns an error if Only names a fault that the seed's schedule lacks.
func (cfg Config) CheckOnly(seed uint64) error {
	count := len(cfg.schedule(seed))
	for _, number := range cfg.Only {
		if number < 1 || number > count {
			return fmt.Errorf("there is no fault %d; with these settings, seed %d has %d", number, seed, count)
		}
	}
	return nil
}

func (cfg Config) schedule(seed uint64) fault.Schedule {
	if cfg.Schedule != nil {
		return cfg.Schedule(cfg, seed)
	}
	kind, _ := engines.Find(cfg.Engine) // a run reports a bad name
	length := cmp.Or(cfg.Length, DefaultLength)
	first := schedule(sim.NewRand(seed, 2), cfg.Kinds, kind.Byzantine, length)
	return fault.NewSchedule(append(first, scheduleSequels(sim.NewRand(seed, 30), cfg.Kinds, kind.Byzantine, length)...))
}

// ResultOf describes a run that has ended, in the world of its faults.
func ResultOf(faults *fault.Injector, seed uint64, nodes, operations int) Result {
	w := faults.World
	return Result{
		Seed: seed, Nodes: nodes, Violation: w.Violation, Inflicted: faults.Inflicted,
		Simulated: w.Now(), Operations: operations, Digest: w.Digest(), Reached: w.Reached,
	}
}

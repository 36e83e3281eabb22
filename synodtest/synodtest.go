package synodtest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

const (
	defaultRuns = 30
	replayEnv   = "SYNODTEST_REPLAY"
)

// Config says what to test. Command is required, and so is New or else Open. Runs use
// every core, so the functions are called from several goroutines, though one machine is
// only ever used by one at a time.
type Config[M synod.StateMachine] struct {
	// New returns an empty machine, which may be a [synod.TimedMachine] or a
	// [synod.ArchivingMachine]. Many are made. Each that is an [io.Closer] is closed, and
	// any other must start no goroutine.
	New func() M
	// Open returns a [synod.DurableMachine] that keeps its state in a directory, which is
	// empty at first. A crash closes the machine, perhaps between Apply and Commit, and the
	// restart opens the same directory. So it need not sync, and runs far faster if it does not.
	Open func(dir string) (M, error)
	// Command returns one command, of up to 64 KiB. It must draw only from r.
	Command func(r *rand.Rand) []byte
	// Invariant, if set, is checked on each member after every change of its
	// machine, or every Commit of a durable one. It must not change the machine.
	Invariant func(M) error

	// FirstSeed is the first of Runs consecutive seeds. The defaults are 1 and 30.
	FirstSeed uint64
	Runs      int
	// Engine is the consensus protocol, as in [synod.Config].
	Engine string
	// Nodes is the number of founders, up to 7. By default each seed draws it.
	Nodes int
	// Faults is "all" (the default), "none", or a comma-separated list of the
	// groups network, process, disk and operator, and of kinds such as crash.
	Faults string
	// Replay makes just the run that a failure names, such as "17:2,5": a seed,
	// and the faults of its schedule to keep. The other fields must be as they
	// were. The environment variable SYNODTEST_REPLAY overrides it.
	Replay string
	// TraceFile, if set, is where to write the events of the failed run, or else
	// of the first, as JSON Lines.
	TraceFile string
}

// Run searches for a failure, and ends the test with a report of the first. It
// must not be called inside a [testing/synctest] bubble.
func Run[M synod.StateMachine](t *testing.T, cfg Config[M]) {
	t.Helper()
	cfg.Replay = cmp.Or(os.Getenv(replayEnv), cfg.Replay)
	if err := check(t, cfg); err != nil {
		t.Fatal(err)
	}
}

// A subject is a Config without its type parameter.
type subject struct {
	// open ignores the directory, unless the machine is durable.
	open      func(dir string) (synod.StateMachine, error)
	durable   bool
	root      string // of those directories
	command   func(*rand.Rand) []byte
	invariant func(synod.StateMachine) error
}

// A plan is a checked Config.
type plan struct {
	subject
	search    search.Config
	firstSeed uint64
	runs      int
	traceFile string
}

func newPlan[M synod.StateMachine](t *testing.T, cfg Config[M]) (p plan, err error) {
	kind, err := engines.Find(cfg.Engine)
	switch {
	case err != nil:
		return p, err
	case (cfg.New == nil) == (cfg.Open == nil) || cfg.Command == nil:
		return p, errors.New("Config.Command is required, and so is either Config.New or Config.Open")
	case cfg.Runs < 0:
		return p, errors.New("Config.Runs must not be negative")
	case cfg.Nodes != 0 && cfg.Nodes < kind.MinVoters || cfg.Nodes > search.MaxNodes:
		return p, fmt.Errorf("Config.Nodes is %d; it must be from %d to %d", cfg.Nodes, kind.MinVoters, search.MaxNodes)
	}
	p = plan{firstSeed: cmp.Or(cfg.FirstSeed, 1), runs: cmp.Or(cfg.Runs, defaultRuns), traceFile: cfg.TraceFile}
	p.open, p.command = func(string) (synod.StateMachine, error) { return cfg.New(), nil }, cfg.Command
	if p.durable = cfg.Open != nil; p.durable {
		p.open, p.root = func(dir string) (synod.StateMachine, error) { return cfg.Open(dir) }, t.TempDir()
	}
	if err := p.checkMachine(); err != nil {
		return p, err
	}
	if cfg.Invariant != nil {
		p.invariant = func(m synod.StateMachine) error { return cfg.Invariant(m.(M)) }
	}
	p.search = search.Config{Engine: kind.Name, Nodes: cfg.Nodes, NewWorkload: func() search.Workload { return newWorkload(p.subject) }}
	if p.search.Kinds, err = search.Kinds().Parse(cmp.Or(cfg.Faults, "all")); err == nil && cfg.Replay != "" {
		p.runs = 1
		p.firstSeed, p.search.Only, err = parseReplay(cfg.Replay)
	}
	if err == nil {
		err = p.search.CheckOnly(p.firstSeed)
	}
	return p, err
}

func check[M synod.StateMachine](t *testing.T, cfg Config[M]) error {
	t.Helper()
	p, err := newPlan(t, cfg)
	if err != nil {
		return fmt.Errorf("synodtest: %w", err)
	}
	summary, witness, history := p.campaign(t)
	cause := diagnose(t, p.subject, history)
	switch {
	case witness.Violation != nil || cause != nil:
		return p.investigate(t, witness, cause)
	case !history.hasCommand():
		return errors.New("synodtest: no command was applied, so nothing was tested")
	}
	t.Logf("synodtest: %d runs, %d operations, %.0f simulated seconds", summary.Runs, summary.Operations, summary.Simulated.Seconds())
	if p.traceFile != "" {
		_, _, err = p.rerun(p.firstSeed, p.search.Only)
	}
	return err
}

// campaign makes runs until one fails. It returns that one, or else the one with
// the longest history. The history is kept from the run itself, since a machine
// that is not deterministic may never repeat it.
func (p plan) campaign(t *testing.T) (summary search.Summary, witness search.Result, h history) {
	var clusters sync.Map // by seed, until the result is taken
	cfg := p.search
	cfg.NewWorkload = func() search.Workload {
		w := newWorkload(p.subject)
		w.began = func(c *cluster.Cluster) { clusters.Store(c.Seed, c) }
		return w
	}
	summary = search.Campaign(t.Context(), cfg, p.firstSeed, p.runs, func(r search.Result) bool {
		c, _ := clusters.LoadAndDelete(r.Seed)
		if own := historyOf(c.(*cluster.Cluster)); r.Violation != nil || len(own) > len(h) {
			witness, h = r, own
		}
		return r.Violation == nil
	})
	return summary, witness, h
}

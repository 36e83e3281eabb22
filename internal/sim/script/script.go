package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	settleTime  = 10 * time.Millisecond  // passes after each action
	restartTime = 100 * time.Millisecond // of a member that is supervised
	waitLimit   = 20 * time.Second       // bounds each wait for a condition
)

// A run is one play of a script, from one seed.
type run struct {
	*stage
	setup      setup
	network    network
	callers    callers
	conditions conditions
}

// A failure ends a run. Commands panic with one, so that they can take their
// arguments apart without an error check at each word.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// ErrOtherEngine is returned by Run for a script that does not apply.
var ErrOtherEngine = errors.New("the script is not for this engine")

// Run plays a script on an engine from each of the first seeds, or from more if
// it asks for them, and returns the first failure. If trace is set, it gets every
// event.
func Run(text string, kind engines.Kind, seeds int, trace func(sim.Event)) error {
	for seed := 1; seed <= seeds; seed++ {
		r := newRun(kind, uint64(seed), trace)
		if err := r.play(text); err != nil {
			return fmt.Errorf("seed %d: %w%s", seed, err, r.describe())
		}
		seeds = max(seeds, r.setup.seeds)
	}
	return nil
}

func newRun(kind engines.Kind, seed uint64, trace func(sim.Event)) *run {
	s := &stage{notes: map[string]*notes{}}
	r := &run{stage: s, network: network{stage: s}, callers: callers{stage: s, calls: map[string]*call{}, requests: map[string]*cluster.Command{}}}
	r.conditions = conditions{stage: s, calls: r.callers.calls, packets: &r.network.sent}
	r.setup = setup{stage: s, kind: kind, filter: r.network.filter, options: cluster.Options{
		Seed: seed, Engine: kind.Name, Limits: cluster.SmallLimits(),
		NewMachine: func() machine.StateMachine { return &tally{ballast: r.setup.ballast} },
		OnEvent:    trace,
		OnLog:      func(label, text string) { s.notesOf(label).logs = append(s.notesOf(label).logs, text) },
	}}
	return r
}

func (r *run) play(text string) error {
	for i, text := range strings.Split(text, "\n") {
		text, _, _ = strings.Cut(text, "#")
		if w := (line{strings.Fields(text), r.stage}); len(w.words) > 0 {
			if err := r.attempt(func() { r.execute(&w) }); err != nil {
				return fmt.Errorf("line %d: %s: %w", i+1, strings.TrimSpace(text), err)
			}
		}
	}
	if !r.conditions.asserted {
		return errors.New("the script asserts nothing")
	}
	return r.attempt(r.Verify)
}

// attempt returns the violation that a step led to, or else its own failure.
func (r *run) attempt(step func()) (err error) {
	defer func() {
		cause := recover()
		if f, ok := cause.(failure); ok {
			err = f.error
		} else if cause != nil {
			panic(cause)
		}
		if r.Cluster != nil && r.Violation != nil {
			err = r.Violation
		}
	}()
	step()
	return nil
}

func (r *run) execute(w *line) {
	name := w.next()
	if r.Cluster == nil && !slices.Contains([]string{"engines", "set", "cluster", "founders"}, name) {
		failf("there is no cluster yet")
	}
	if command, ok := r.instants()[name]; ok {
		command(w)
	} else if action, ok := r.actions()[name]; ok {
		action(w)
		r.pass(settleTime)
	} else if fault, ok := faults[name]; ok {
		fault.inflict(w)
		r.pass(settleTime)
	} else {
		failf("there is no such command")
	}
	if len(w.words) > 0 {
		failf("%q is one word too many", w.next())
	}
}

// instants are the commands after which no time passes.
func (r *run) instants() map[string]func(*line) {
	n, c := &r.network, &r.conditions
	return map[string]func(*line){
		"engines": r.setup.only, "set": r.setup.set, "founders": r.setup.bootstrap, "count-entries": r.setOrigin,
		"assert": c.assert, "expect": c.expect, "during": c.during, "cannot-merge": c.cannotMerge,
		"drop": n.ruling(dropped), "allow": n.ruling(delivered), "hold": n.ruling(held), "copy": n.ruling(copied),
		"elections": n.elections, "isolate": n.isolate, "partition": n.partition, "latency": n.latency, "bandwidth": n.bandwidth,
		"fork": r.fork, "restore": r.restore, "recover": r.recover,
		"heal":    func(*line) { n.rules = nil },
		"recount": func(*line) { n.sent = nil },
		"wait":    func(w *line) { r.pass(w.duration()) },
	}
}

// actions are followed by settleTime.
func (r *run) actions() map[string]func(*line) {
	c := &r.callers
	return map[string]func(*line){
		"cluster": r.setup.form, "join": r.join, "observe": r.observe, "start-founders": r.startFounders,
		"elect": r.network.elect, "release": r.network.release,
		"propose": c.propose, "write": c.write, "request": c.request,
		"append": c.appendEntries, "fill": c.fill, "burst": c.burst, "stream": c.stream,
		"read": c.read, "change": c.change, "transfer": c.transfer, "snapshot": c.snapshot,
	}
}

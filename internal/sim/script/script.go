package script

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	settleTime  = 10 * time.Millisecond  // passes after each action
	restartTime = 100 * time.Millisecond // of a member that is supervised
	patience    = 20 * time.Second       // bounds each wait for a condition
)

// A run is one play of a script, from one seed.
type run struct {
	*cluster.Cluster // nil until the script has made it
	kind             engines.Kind
	options          cluster.Options
	seeds            int
	ballast          int

	network
	calls    map[string]*call
	requests map[string]*cluster.Command
	streams  int // the number of the stream that may go on
	mark     engine.Slot
	notes    map[string]*notes
	asserted bool
}

// notes is what a run remembers of one member.
type notes struct {
	first  engine.NodeID
	logs   []string
	resume func()
	backup *backup
	double *cluster.Member
	lies   []func() // what ends each
	// doomed says that the member's next death is a power cut.
	doomed     bool
	supervised bool
}

// A failure ends a run. Commands panic with one, so that they can take their
// arguments apart without an error check at each word.
type failure struct{ error }

func failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// ErrOtherEngine is returned by Run for a script that does not apply.
var ErrOtherEngine = errors.New("the script is not for this engine")

// Run plays a script on an engine from each of the first seeds, or from more if
// it asks for them, and returns the first failure. If trace is set, it gets every
// event.
func Run(text string, kind engines.Kind, seeds int, trace func(sim.Event)) error {
	for seed := 1; seed <= seeds; seed++ {
		r := &run{kind: kind, calls: map[string]*call{}, requests: map[string]*cluster.Command{}, notes: map[string]*notes{}}
		r.options = cluster.Options{Seed: uint64(seed), Engine: kind.Name, Limits: cluster.SmallLimits()}
		r.options.NewMachine = func() machine.StateMachine { return &tally{ballast: r.ballast} }
		r.options.OnEvent = func(e sim.Event) {
			if e.Type == "log" {
				r.notesOf(e.Node).logs = append(r.notesOf(e.Node).logs, e.Text)
			}
			if trace != nil {
				trace(e)
			}
		}
		if err := r.play(text); err != nil {
			return fmt.Errorf("seed %d: %w%s", seed, err, r.describe())
		}
		seeds = max(seeds, r.seeds)
	}
	return nil
}

func (r *run) play(text string) error {
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if w := words(strings.Fields(line)); len(w) > 0 {
			if err := r.attempt(func() { r.execute(&w) }); err != nil {
				return fmt.Errorf("line %d: %s: %w", i+1, strings.TrimSpace(line), err)
			}
		}
	}
	if !r.asserted {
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

func (r *run) execute(w *words) {
	name := w.next()
	if r.Cluster == nil && !slices.Contains([]string{"engines", "set", "cluster", "founders"}, name) {
		failf("there is no cluster yet")
	}
	if command, ok := instants[name]; ok {
		command(r, w)
	} else if action, ok := actions[name]; ok {
		action(r, w)
		r.pass(settleTime)
	} else if fault, ok := faults[name]; ok {
		r.inflict(fault, w)
	} else {
		failf("there is no such command")
	}
	if len(*w) > 0 {
		failf("%q is one word too many", w.next())
	}
}

// instants are the commands after which no time passes.
var instants = map[string]func(*run, *words){
	"engines": (*run).only, "set": (*run).set, "founders": (*run).found, "elections": (*run).elections, "mark": (*run).setMark,
	"assert": (*run).assert, "expect": (*run).expect, "during": (*run).during,
	"drop": ruling(dropped), "allow": ruling(delivered), "hold": ruling(held), "copy": ruling(copied),
	"isolate": (*run).isolate, "partition": (*run).partition, "latency": (*run).latency, "bandwidth": (*run).bandwidth,
	"fork": (*run).fork, "restore": (*run).restore, "recover": (*run).recover, "cannot-merge": (*run).cannotMerge,
	"heal":    func(r *run, _ *words) { r.rules = nil },
	"recount": func(r *run, _ *words) { r.sent = nil },
	"wait":    func(r *run, w *words) { r.pass(w.duration()) },
}

// actions are followed by settleTime.
var actions = map[string]func(*run, *words){
	"cluster": (*run).form, "join": (*run).join, "observe": (*run).observe, "elect": (*run).elect, "release": (*run).release,
	"start-founders": (*run).startFounders,
	"propose":        (*run).propose, "write": (*run).write, "request": (*run).request,
	"append": (*run).appendEntries, "fill": (*run).fill, "burst": (*run).burst, "stream": (*run).stream,
	"read": (*run).read, "change": (*run).change, "transfer": (*run).transfer, "snapshot": (*run).snapshot,
}

// until lets time pass, up to a limit, and reports whether done came to hold.
func (r *run) until(limit time.Duration, done func() bool) (ok bool) {
	r.Guard(func() { ok = r.World.RunUntil(limit, done) })
	return ok
}

func (r *run) pass(d time.Duration) { r.until(d, func() bool { return false }) }

func (r *run) await(what string, done func() bool) {
	if !r.until(patience, done) {
		failf("waited %v in vain for %s", patience, what)
	}
}

func (r *run) notesOf(name string) *notes {
	if r.notes[name] == nil {
		r.notes[name] = new(notes)
	}
	return r.notes[name]
}

// describe says how things stand, for the reader of a failure.
func (r *run) describe() string {
	if r.Cluster == nil {
		return ""
	}
	text := fmt.Sprintf("\nat %v:", r.World.Now())
	for _, m := range r.Members {
		if !m.Running() {
			text += fmt.Sprintf("\n  %s is down: %v", m.Name, m.Err)
			continue
		}
		terms := r.terms(m)
		text += fmt.Sprintf("\n  %s: term %d, leader %q, committed %d, log ends %v, applied %v", m.Name,
			m.Status.Epoch, m.Status.Leader.Name, r.committed(m), terms[max(0, len(terms)-16):], applied(m))
	}
	return text
}

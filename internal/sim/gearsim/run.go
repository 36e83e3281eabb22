package gearsim

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/sim/search"
)

const (
	// MaxNodes bounds the nodes of a run.
	MaxNodes = 16
	// DefaultLength is how long faults come and go.
	DefaultLength = time.Second

	ms = time.Millisecond
	// calm is long enough for every link to be probed and caught up.
	calm = 3 * time.Second
)

// Paths lists the rare states that a run counts.
var Paths = []string{
	string(dataflow.Terminated), string(dataflow.Deadlocked), "verdict amid snapshots", "snapshot aborted", "lost in a crash",
	string(dataflow.InFlight), string(dataflow.Reserved), string(dataflow.InGear), string(dataflow.NoRoom),
}

// A Tracer is given the nodes' events. Those of the run as a whole go to the configuration's Trace.
type Tracer func(at time.Duration, node string, e dataflow.Traced)

type run struct {
	cfg   search.Config
	trace Tracer // or nil
	// doctor may falsify each output of a node, to test the checkers.
	doctor func(output any)
	world  *sim.World
	faults fault.Injector
	nodes  []*node

	queueLimit, window int
	gearTime           sim.Span
	tidy               bool // gears put coins back where they took them, so they contend but end

	books
	gearsRun int
	lossy    bool          // a fault has come that may lose values
	rewired  bool          // or that may split the network
	safeAt   time.Duration // no coin made after this may be lost
	polling  bool
	verdict  dataflow.Verdict // the first stable one
}

// Configure makes cfg a search of gears. The tracer may be nil.
func Configure(cfg search.Config, trace Tracer) search.Config { return configure(cfg, trace, nil) }

func configure(cfg search.Config, trace Tracer, doctor func(any)) search.Config {
	cfg.Length, cfg.Schedule = cmp.Or(cfg.Length, DefaultLength), schedule
	cfg.Play = func(cfg search.Config, seed uint64, faults []fault.Fault) search.Result {
		world := sim.New(seed)
		r := &run{cfg: cfg, trace: trace, doctor: doctor, world: world, faults: fault.Injector{World: world}, polling: true}
		if cfg.Trace != nil {
			world.Tracer, world.Describe = r.traceRun, func(*sim.Packet) (string, uint64) { return "", 0 }
		}
		r.play(faults)
		return search.ResultOf(&r.faults, seed, len(r.nodes), r.gearsRun)
	}
	return cfg
}

// traceRun passes on the events of the run as a whole. The nodes trace their own frames.
func (r *run) traceRun(e sim.Event) {
	if e.Node == "" {
		r.cfg.Trace(e)
	}
}

func (r *run) draw(least, most int) int { return least + r.world.Rand.IntN(most-least+1) }

func (r *run) oneIn(n int) bool { return r.world.Rand.IntN(n) == 0 }

func pick[T any](r *run, from []T) T { return sim.Pick(r.world.Rand, from) }

func (r *run) play(faults fault.Schedule) {
	defer func() {
		if cause := recover(); cause != nil {
			r.world.Violate("no-error", "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	r.build()
	r.poll()
	healedAt, upheaval := r.cfg.Length, false
	for _, f := range faults {
		r.world.After(f.At, func() { r.inflict(f) })
		healedAt, upheaval = max(healedAt, f.At+f.Length), upheaval || f.Kind == fault.Crash.Name || f.Kind == fault.Rewire.Name
	}
	// A node that is new or rewired comes from outside, so it has to precede the seals.
	if upheaval {
		r.world.Run(healedAt + calm)
		r.safeAt = r.world.Now()
		for _, n := range r.nodes {
			n.hire(1)
			n.feed(2)
		}
		r.poll()
	}
	for _, n := range r.nodes {
		r.world.After(sim.Span{Most: r.cfg.Length / 4}.Draw(r.world.Rand), n.seal)
	}
	r.world.Run(max(healedAt-r.world.Now(), r.cfg.Length/4))
	r.finish()
}

// build starts a connected network, some of whose links are known at one end only.
func (r *run) build() {
	r.queueLimit, r.window, r.tidy = pick(r, []int{3, 5, 8, 100}), r.draw(1, 4), r.oneIn(2)
	r.gearTime = sim.Span{Most: pick(r, []time.Duration{ms / 10, 5 * ms, 40 * ms})}
	r.world.Network.Latency = sim.Span{Least: ms / 10, Most: pick(r, []time.Duration{ms / 2, 5 * ms, 15 * ms})}
	size := r.draw(2, 5)
	for i := range cmp.Or(r.cfg.Nodes, size) {
		name := fmt.Sprint("n", i+1)
		r.nodes = append(r.nodes, &node{run: r, name: name, machine: r.world.Add(process.Address(name))})
		for j, parent := 0, r.draw(0, max(i-1, 0)); j < i; j++ {
			if j == parent || r.oneIn(i) {
				r.connect(r.nodes[i], r.nodes[j])
			}
		}
	}
	for _, n := range r.nodes {
		n.boot()
		n.endow()
	}
}

func (r *run) connect(a, b *node) {
	a.peers, b.peers = append(a.peers, b), append(b.peers, a)
	directions := r.draw(0, 3)
	if directions != 0 {
		a.labels = append(a.labels, b.name)
	}
	if directions != 1 {
		b.labels = append(b.labels, a.name)
	}
}

// poll has nodes take snapshots at random for the length of a run.
func (r *run) poll() {
	for range 1 + r.cfg.Length/(200*ms) {
		r.world.After(sim.Span{Least: ms, Most: r.cfg.Length}.Draw(r.world.Rand), func() { pick(r, r.nodes).poll() })
	}
}

// finish waits until no gear has run for a while, and then checks a last snapshot.
func (r *run) finish() {
	for tries, runs := 0, -1; runs != r.gearsRun || r.running() > 0; tries++ {
		if runs = r.gearsRun; tries > 20+int(r.cfg.Length/time.Second)*len(r.nodes) {
			r.world.Violate("progress", "gears are still running")
		}
		if r.world.Run(calm); r.world.Violation != nil {
			return
		}
	}
	r.polling = false
	last := &dataflow.SnapshotRequest{Timeout: time.Second, Values: true, Announce: true}
	pick(r, r.nodes).machine.Submit(last)
	if r.world.Run(calm); r.world.Violation == nil {
		r.checkFinal(last.Snapshot)
	}
}

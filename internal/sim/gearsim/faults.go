package gearsim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/search"
)

const (
	crash  = "crash"
	rewire = "rewire"
)

// A kind of fault begins, says what it did, and returns what heals it.
type kind struct {
	name, group string
	begin       func(r *run, f fault, random *rand.Rand) (what string, heal func())
}

var kinds = []kind{
	{"partition", "network", partition},
	{"loss", "network", chance("lost", func(n *sim.Network) *int { return &n.Loss })},
	{"duplication", "network", chance("doubled", func(n *sim.Network) *int { return &n.Duplication })},
	{"reordering", "network", chance("overtaken", func(n *sim.Network) *int { return &n.Straggling })},
	{"pause", "process", pause},
	{crash, "process", kill},
	{rewire, "operator", unwire},
}

// Kinds returns the kinds of fault.
func Kinds() (c search.Catalogue) {
	for _, k := range kinds {
		c = append(c, search.Label{Name: k.name, Group: k.group})
	}
	return c
}

type fault struct {
	search.Fault
	kind kind
	seed uint64 // for its own choices, so that they survive shrinking
}

// schedule draws a run's faults, of only some of the kinds. Most runs thus have no
// crash, and must account for every coin.
func (cfg Config) schedule(seed uint64) (faults []fault) {
	random, length := sim.NewRand(seed, 2), cmp.Or(cfg.Length, DefaultLength)
	allowed := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return cfg.Kinds != nil && !slices.Contains(cfg.Kinds, k.name) })
	if len(allowed) == 0 {
		return nil
	}
	mix := slices.DeleteFunc(slices.Clone(allowed), func(kind) bool { return random.IntN(3) > 0 })
	if len(mix) == 0 {
		mix = append(mix, allowed[random.IntN(len(allowed))])
	}
	for range 1 + int(length/(125*ms))*random.IntN(4)/3 {
		f := fault{kind: mix[random.IntN(len(mix))], seed: random.Uint64()}
		// Most gears run early on.
		f.Kind, f.At = f.kind.name, sim.Span{Most: length >> random.IntN(4)}.Draw(random)
		if f.Length = (sim.Span{Least: ms, Most: 700 * ms >> random.IntN(4)}).Draw(random); f.Kind == rewire && random.IntN(4) == 0 {
			f.Length += dataflow.Grace
		}
		faults = append(faults, f)
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.At, b.At) })
	for i := range faults {
		faults[i].Number = i + 1
	}
	return faults
}

// CheckOnly returns an error if Only names a fault that the seed's schedule lacks.
func (cfg Config) CheckOnly(seed uint64) error {
	return search.CheckNumbers(cfg.Only, len(cfg.schedule(seed)), seed)
}

func (r *run) inflict(f fault) {
	what, heal := f.kind.begin(r, f, sim.NewRand(f.seed, 0))
	if heal == nil {
		return
	}
	r.result.Inflicted = append(r.result.Inflicted, search.Inflicted{Fault: f.Fault, What: what})
	r.note("fault", f.Kind, what)
	r.world.After(f.Length, func() {
		r.note("heal", f.Kind, what)
		heal()
	})
}

func (r *run) anyLink(random *rand.Rand) (a, b *node) {
	if a = r.nodes[random.IntN(len(r.nodes))]; len(a.peers) > 0 {
		b = a.peers[random.IntN(len(a.peers))]
	}
	return a, b
}

func partition(r *run, _ fault, random *rand.Rand) (string, func()) {
	a, b := r.anyLink(random)
	if b == nil {
		return "", nil
	}
	if a.machine.Cut(b.machine); random.IntN(3) == 0 {
		return a.name + " cannot reach " + b.name, func() { a.machine.Mend(b.machine) }
	}
	b.machine.Cut(a.machine)
	return a.name + " and " + b.name + " are cut apart", func() {
		a.machine.Mend(b.machine)
		b.machine.Mend(a.machine)
	}
}

func chance(fate string, field func(*sim.Network) *int) func(*run, fault, *rand.Rand) (string, func()) {
	return func(r *run, _ fault, random *rand.Rand) (string, func()) {
		network, thousandths := &r.world.Network, 50+random.IntN(350)
		network.Detour = sim.Span{Least: ms, Most: 300 * ms}
		*field(network) += thousandths
		return fmt.Sprintf("%d%% of frames are %s", thousandths/10, fate), func() { *field(network) -= thousandths }
	}
}

func pause(r *run, _ fault, random *rand.Rand) (string, func()) {
	n, _ := r.anyLink(random)
	return n.name + " is paused", n.machine.Pause()
}

func kill(r *run, _ fault, random *rand.Rand) (string, func()) {
	n, _ := r.anyLink(random)
	if !n.machine.Running() {
		return "", nil
	}
	r.lossy = true
	if random.IntN(2) == 0 {
		n.machine.Kill()
		return n.name + " crashes", n.revive
	}
	n.ambushed = true
	return n.name + " crashes if it starts a gear with inputs at several nodes", n.revive
}

func (n *node) revive() {
	if n.ambushed = false; !n.machine.Running() {
		n.boot()
	}
}

// A mortal is a node's process, which an ambush can end between a gear's start and the
// sending of its commits. A crash at a random time all but never falls there.
type mortal struct {
	*dataflow.Node
	at *node
}

func (m mortal) Flush(now process.Time, out *process.Effects) process.Time {
	wake := m.Node.Flush(now, out)
	if n := m.at; n.ambushed && slices.ContainsFunc(out.Outputs, startsAcrossNodes) {
		n.ambushed, out.Sends = false, nil
		n.after(0, n.machine.Kill)
	}
	return wake
}

func startsAcrossNodes(output any) bool {
	run, ok := output.(*dataflow.Run)
	return ok && slices.ContainsFunc(run.Gear.Inputs, func(in dataflow.Input) bool { return in.From != run.Gear.Inputs[0].From })
}

// unwire takes a link out of the wiring of its ends, which hear of it a little apart.
func unwire(r *run, f fault, random *rand.Rand) (string, func()) {
	a, b := r.anyLink(random)
	if b == nil || slices.Contains(a.cut, b) {
		return "", nil
	}
	r.rewired, r.lossy = true, r.lossy || f.Length > dataflow.Grace
	tell := func() {
		a.wire()
		r.world.After(sim.Span{Most: 20 * ms}.Draw(random), b.wire)
	}
	a.cut, b.cut = append(a.cut, b), append(b.cut, a)
	tell()
	return a.name + " and " + b.name + " are no longer neighbours", func() {
		a.cut = slices.DeleteFunc(a.cut, func(n *node) bool { return n == b })
		b.cut = slices.DeleteFunc(b.cut, func(n *node) bool { return n == a })
		tell()
	}
}

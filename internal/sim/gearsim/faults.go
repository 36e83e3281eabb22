package gearsim

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/sim/search"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/fault"
)

// A kind is one way to do harm. inflict says what it did, or "" if the state of the
// nodes ruled it out.
type kind struct {
	fault.Kind
	inflict func(*harm) string
}

var kinds = []kind{
	{fault.Partition, (*harm).partition},
	{fault.Loss, func(h *harm) string { return h.raise(&h.world.Network.Loss, "lost") }},
	{fault.Duplication, func(h *harm) string { return h.raise(&h.world.Network.Duplication, "doubled") }},
	{fault.Reordering, func(h *harm) string { return h.raise(&h.world.Network.Straggling, "overtaken") }},
	{fault.Pause, (*harm).pause},
	{fault.Crash, (*harm).crash},
	{fault.Rewire, (*harm).unwire},
}

// Kinds returns the kinds of fault.
func Kinds() fault.Catalogue { return fault.CatalogueOf(kinds) }

// harm is a fault at work on a network of gears.
type harm struct {
	*run
	fault.Fault
	fault.Damage
	random *rand.Rand
}

// schedule draws a run's faults, of only some of the kinds. Most runs thus have no
// crash, and must account for every coin.
func schedule(cfg search.Config, seed uint64) fault.Schedule {
	random, length := sim.NewRand(seed, 2), cfg.Length
	allowed := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return cfg.Kinds != nil && !slices.Contains(cfg.Kinds, k.Name) })
	if len(allowed) == 0 {
		return nil
	}
	mix := slices.DeleteFunc(slices.Clone(allowed), func(kind) bool { return random.IntN(3) > 0 })
	if len(mix) == 0 {
		mix = append(mix, allowed[random.IntN(len(allowed))])
	}
	var faults []fault.Fault
	for range 1 + int(length/(125*ms))*random.IntN(4)/3 {
		f := fault.Fault{Kind: mix[random.IntN(len(mix))].Name, OwnSeed: random.Uint64()}
		// Most gears run early on.
		f.At = sim.Span{Most: length >> random.IntN(4)}.Draw(random)
		if f.Length = (sim.Span{Least: ms, Most: 700 * ms >> random.IntN(4)}).Draw(random); f.Kind == fault.Rewire.Name && random.IntN(4) == 0 {
			f.Length += dataflow.Grace
		}
		faults = append(faults, f)
	}
	return fault.NewSchedule(faults)
}

func (r *run) inflict(f fault.Fault) {
	h := &harm{run: r, Fault: f, random: sim.NewRand(f.OwnSeed, 0)}
	k, _ := fault.Find(kinds, f.Kind) // the schedule was drawn from them
	what := k.inflict(h)
	if what == "" {
		return
	}
	r.result.Inflicted = append(r.result.Inflicted, fault.Inflicted{Fault: f, What: what})
	r.note("fault", f.Kind, what)
	r.world.After(f.Length, func() {
		r.note("heal", f.Kind, what)
		h.Heal()
	})
}

func (h *harm) anyLink() (a, b *node) {
	if a = h.nodes[h.random.IntN(len(h.nodes))]; len(a.peers) > 0 {
		b = a.peers[h.random.IntN(len(a.peers))]
	}
	return a, b
}

func (h *harm) partition() string {
	a, b := h.anyLink()
	if b == nil {
		return ""
	}
	if h.CutLink(a.machine, b.machine); h.random.IntN(3) == 0 {
		return a.name + " cannot reach " + b.name
	}
	h.CutLink(b.machine, a.machine)
	return a.name + " and " + b.name + " are cut apart"
}

func (h *harm) raise(chance *int, fate string) string {
	h.world.Network.Detour = sim.Span{Least: ms, Most: 300 * ms}
	thousandths := fault.Raise(&h.Damage, chance, 50+h.random.IntN(350))
	return fmt.Sprintf("%d%% of frames are %s", thousandths/10, fate)
}

func (h *harm) pause() string {
	n, _ := h.anyLink()
	h.OnHeal(n.machine.Pause())
	return n.name + " is paused"
}

func (h *harm) crash() string {
	n, _ := h.anyLink()
	if !n.machine.Running() {
		return ""
	}
	h.lossy = true
	h.OnHeal(n.revive)
	if h.random.IntN(2) == 0 {
		n.machine.Kill()
		return n.name + " crashes"
	}
	n.ambushed = true
	return n.name + " crashes if it starts a gear with inputs at several nodes"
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
func (h *harm) unwire() string {
	a, b := h.anyLink()
	if b == nil || slices.Contains(a.cut, b) {
		return ""
	}
	h.rewired, h.lossy = true, h.lossy || h.Length > dataflow.Grace
	tell := func() {
		a.wire()
		h.world.After(sim.Span{Most: 20 * ms}.Draw(h.random), b.wire)
	}
	a.cut, b.cut = append(a.cut, b), append(b.cut, a)
	tell()
	h.OnHeal(func() {
		a.cut = slices.DeleteFunc(a.cut, func(n *node) bool { return n == b })
		b.cut = slices.DeleteFunc(b.cut, func(n *node) bool { return n == a })
		tell()
	})
	return a.name + " and " + b.name + " are no longer neighbours"
}

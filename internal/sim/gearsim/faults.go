package gearsim

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/sim/search"
)

// A kind is how one kind of fault is done. inflict says what it did, or "" if the state of the
// nodes ruled it out.
type kind struct {
	fault.Kind
	inflict func(*injection) string
}

var kinds = []kind{
	{fault.Partition, (*injection).partition},
	{fault.Loss, func(in *injection) string { return in.raise(&in.world.Network.Loss, "lost") }},
	{fault.Duplication, func(in *injection) string { return in.raise(&in.world.Network.Duplication, "doubled") }},
	{fault.Reordering, func(in *injection) string { return in.raise(&in.world.Network.Straggling, "overtaken") }},
	{fault.Pause, (*injection).pause},
	{fault.Crash, (*injection).crash},
	{fault.Rewire, (*injection).unwire},
}

// Kinds returns the kinds of fault.
func Kinds() fault.Catalogue { return fault.CatalogueOf(kinds) }

// An injection is a fault at work on a network of gears.
type injection struct {
	*run
	fault.Injection
}

// schedule draws a run's faults, of only some of the kinds. Most runs thus have no
// crash, and must account for every coin.
func schedule(cfg search.Config, seed uint64) fault.Schedule {
	random, length := sim.NewRand(seed, 2), cfg.Length
	allowed := lists.Filter(kinds, func(k kind) bool { return cfg.Kinds == nil || slices.Contains(cfg.Kinds, k.Name) })
	if len(allowed) == 0 {
		return nil
	}
	mix := lists.Filter(allowed, func(kind) bool { return random.IntN(3) == 0 })
	if len(mix) == 0 {
		mix = append(mix, sim.Pick(random, allowed))
	}
	var faults []fault.Fault
	for range 1 + int(length/(125*ms))*random.IntN(4)/3 {
		f := fault.Fault{Kind: sim.Pick(random, mix).Name, OwnSeed: random.Uint64()}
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
	in := &injection{r, fault.Injection{Fault: f, Random: sim.NewRand(f.OwnSeed, 0)}}
	k, _ := fault.Find(kinds, f.Kind) // the schedule was drawn from them
	r.faults.Inflict(&in.Injection, func() string { return k.inflict(in) })
}

func (in *injection) anyLink() (a, b *node) {
	if a = sim.Pick(in.Random, in.nodes); len(a.peers) > 0 {
		b = sim.Pick(in.Random, a.peers)
	}
	return a, b
}

func (in *injection) partition() string {
	a, b := in.anyLink()
	if b == nil {
		return ""
	}
	if in.CutLink(a.machine, b.machine); in.Random.IntN(3) == 0 {
		return a.name + " cannot reach " + b.name
	}
	in.CutLink(b.machine, a.machine)
	return a.name + " and " + b.name + " are cut apart"
}

func (in *injection) raise(chance *int, fate string) string {
	in.world.Network.Detour = sim.Span{Least: ms, Most: 300 * ms}
	thousandths := fault.Raise(&in.Damage, chance, 50+in.Random.IntN(350))
	return fmt.Sprintf("%d%% of frames are %s", thousandths/10, fate)
}

func (in *injection) pause() string {
	n, _ := in.anyLink()
	in.OnHeal(n.machine.Pause())
	return n.name + " is paused"
}

func (in *injection) crash() string {
	n, _ := in.anyLink()
	if !n.machine.Running() {
		return ""
	}
	in.lossy = true
	in.OnHeal(n.revive)
	if in.Random.IntN(2) == 0 {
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
	return ok && slices.ContainsFunc(run.Gear.Inputs, func(input dataflow.Input) bool { return input.From != run.Gear.Inputs[0].From })
}

// unwire takes a link out of the wiring of its ends, which hear of it a little apart.
func (in *injection) unwire() string {
	a, b := in.anyLink()
	if b == nil || slices.Contains(a.cut, b) {
		return ""
	}
	in.rewired, in.lossy = true, in.lossy || in.Length > dataflow.Grace
	tell := func() {
		a.wire()
		in.world.After(sim.Span{Most: 20 * ms}.Draw(in.Random), b.wire)
	}
	a.cut, b.cut = append(a.cut, b), append(b.cut, a)
	tell()
	in.OnHeal(func() {
		a.cut = slices.DeleteFunc(a.cut, func(n *node) bool { return n == b })
		b.cut = slices.DeleteFunc(b.cut, func(n *node) bool { return n == a })
		tell()
	})
	return a.name + " and " + b.name + " are no longer neighbours"
}

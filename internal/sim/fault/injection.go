package fault

import (
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/sim"
)

// An Injection is a fault at work.
type Injection struct {
	Fault
	Damage
	// Random is the source of its own choices.
	Random *rand.Rand

	blow int // its place among the injector's Inflicted, from 1
}

// An Injector inflicts faults on a world, records and traces them, and heals them.
type Injector struct {
	World     *sim.World
	Inflicted []Inflicted
	active    []*Injection
}

// Inflict calls how, which says what it did, or "" if the state of the world ruled the
// fault out. The fault heals after its length, if it has one.
func (j *Injector) Inflict(in *Injection, how func() string) {
	in.At = j.World.Now()
	what := how()
	if what == "" {
		return
	}
	j.Inflicted, j.active = append(j.Inflicted, Inflicted{in.Fault, what}), append(j.active, in)
	in.blow = len(j.Inflicted)
	j.trace("fault", in)
	if in.Length > 0 {
		j.World.After(in.Length, func() { j.Heal(in) })
	}
}

// Heal ends a fault, unless that has ended already.
func (j *Injector) Heal(in *Injection) {
	if !in.Healed && in.blow > 0 && in.lasts {
		j.trace("heal", in)
	}
	in.Heal()
}

func (j *Injector) trace(what string, in *Injection) {
	j.World.Trace(sim.Event{
		Type: what, ID: uint64(in.Number), Blow: uint64(in.blow), Lasts: what == "fault" && in.lasts,
		Kind: in.Kind, Text: j.Inflicted[in.blow-1].What,
	})
}

// HealAll ends every fault.
func (j *Injector) HealAll() {
	for _, in := range j.active {
		j.Heal(in)
	}
	j.active = nil
}

// Damage is what one fault has done, kept so that it can be undone.
type Damage struct {
	undo   []func()
	lasts  bool // there has been something to undo
	Healed bool
}

// OnHeal adds a step to the healing. Steps run in the order they were added.
func (d *Damage) OnHeal(undo func()) { d.undo, d.lasts = append(d.undo, undo), true }

// Undo takes back what has been done so far.
func (d *Damage) Undo() {
	undo := d.undo
	d.undo = nil
	for _, each := range undo {
		each()
	}
}

// Heal ends the fault. It reports false, and does nothing, if that has ended already.
func (d *Damage) Heal() bool {
	if d.Healed {
		return false
	}
	d.Healed = true
	d.Undo()
	return true
}

// CutLink stops the frames from one node to another until the fault heals.
func (d *Damage) CutLink(from, to *sim.Node) {
	from.Cut(to)
	d.OnHeal(func() { from.Mend(to) })
}

// Raise adds to a chance or a delay until the fault heals, and returns what it added.
func Raise[T int | time.Duration](d *Damage, value *T, by T) T {
	*value += by
	d.OnHeal(func() { *value -= by })
	return by
}

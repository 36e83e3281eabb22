package fault

import (
	"time"

	"github.com/synod/synod/internal/sim"
)

// Damage is what one fault has done, kept so that it can be undone.
type Damage struct {
	undo   []func()
	Healed bool
}

// OnHeal adds a step to the healing. Steps run in the order they were added.
func (d *Damage) OnHeal(undo func()) { d.undo = append(d.undo, undo) }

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

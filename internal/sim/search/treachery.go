package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// A member that has once lied counts against f for the rest of its run.

func (r *run) traitors() []*cluster.Member {
	return slices.DeleteFunc(r.present(), func(m *cluster.Member) bool { return !m.Traitor })
}

// dependable reports whether a seat's holder has its data, and has told no lie.
func (r *run) dependable(seat engine.Member) bool {
	return r.Intact(seat) && !r.Member(seat.Name).Traitor
}

// mayCorrupt reports whether the cluster can afford to have a member lie.
func (r *run) mayCorrupt(m *cluster.Member) bool {
	switch {
	case m.Traitor:
		return true
	case m.Observer || r.Decided() == 0 || len(r.traitors()) >= cmp.Or(r.cfg.Traitors, engine.Tolerated(r.Founders)):
		return false
	}
	return r.cfg.Traitors != 0 || r.mayDestroy(m)
}

// recruit turns the harm on a traitor, new or old, and reports whether it found one.
func (h *harm) recruit() bool {
	if traitors := h.traitors(); !h.mayCorrupt(h.target) && len(traitors) > 0 {
		h.target = pick(h.random, traitors)
	}
	return h.mayCorrupt(h.target)
}

func (h *harm) lie() string {
	if !h.recruit() {
		return ""
	}
	victims := h.present()
	if h.random.IntN(3) > 0 {
		victims = slices.DeleteFunc(victims, func(*cluster.Member) bool { return h.random.IntN(2) == 0 })
	}
	lie := pick(h.random, cluster.Lies)
	if h.Length > 0 {
		h.Length += 4 * h.ElectionTimeout // long enough to meet a view change
	}
	h.OnHeal(h.target.Lie(lie, victims))
	return fmt.Sprintf("%s turns traitor: %s, against %s", h.target.Name, lie, names(victims))
}

// twins runs as many members twice as may lie. The originals talk to one part of
// the cluster and the copies to the rest, and the parts change now and then.
func (h *harm) twins() string {
	if !h.recruit() || h.twinned {
		return ""
	}
	var originals, copies []*cluster.Member
	for _, m := range append([]*cluster.Member{h.target}, h.present()...) {
		if !slices.Contains(originals, m) && m.Running() && h.mayCorrupt(m) {
			twin := m.Twin()
			originals, copies = append(originals, m), append(copies, twin)
			h.OnHeal(twin.Kill)
		}
	}
	if len(originals) == 0 {
		return ""
	}
	h.twinned = true
	h.OnHeal(func() { h.twinned = false })
	if h.Length > 0 {
		h.Length += 4 * h.ElectionTimeout
	}
	h.divide(originals, copies)
	return fmt.Sprintf("%s run twice, on each side of a partition", names(originals))
}

func (h *harm) divide(originals, copies []*cluster.Member) {
	if h.Healed {
		return
	}
	honest := slices.DeleteFunc(h.present(), func(m *cluster.Member) bool { return slices.Contains(originals, m) })
	h.random.Shuffle(len(honest), func(i, j int) { honest[i], honest[j] = honest[j], honest[i] })
	half := (len(honest) + h.random.IntN(2)) / 2
	division := h.blowAt(h.target)
	division.separate(slices.Concat(originals, honest[:half]), slices.Concat(copies, honest[half:]))
	h.OnHeal(division.Undo)
	h.World.After(sim.Span{Least: h.ElectionTimeout / 10, Most: 6 * h.ElectionTimeout}.Draw(h.random), func() {
		division.Undo()
		h.divide(originals, copies)
	})
}

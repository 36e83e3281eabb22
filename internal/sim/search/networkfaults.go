package search

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// raise adds to one of the network's chances until the fault heals.
func (h *harm) raise(chance *int, most int) int {
	return fault.Raise(&h.Damage, chance, 1+h.random.IntN(most)) / 10
}

func (h *harm) stretch(limit *time.Duration, most time.Duration) time.Duration {
	return fault.Raise(&h.Damage, limit, sim.Span{Least: time.Millisecond, Most: most}.Draw(h.random).Truncate(time.Millisecond))
}

func (h *harm) loss() string {
	return fmt.Sprintf("%d%% of frames are lost", h.raise(&h.World.Network.Loss, 500))
}

func (h *harm) delay() string {
	return fmt.Sprintf("frames take up to %v longer", h.stretch(&h.World.Network.Latency.Most, 200*time.Millisecond))
}

func (h *harm) slowLinks() string {
	net := &h.World.Network
	if net.Bandwidth != 0 {
		return ""
	}
	net.Bandwidth = 1000 << h.random.IntN(7)
	h.OnHeal(func() { net.Bandwidth = 0 })
	return fmt.Sprintf("links carry %d bytes a second", net.Bandwidth)
}

func (h *harm) duplication() string {
	h.raise(&h.World.Network.Straggling, 100)
	h.stretch(&h.World.Network.Detour.Most, 2*time.Second)
	return fmt.Sprintf("%d%% of frames arrive twice", h.raise(&h.World.Network.Duplication, 500))
}

func (h *harm) reordering() string {
	net := &h.World.Network
	longest := pick(h.random, []time.Duration{5 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second})
	return fmt.Sprintf("%d%% of frames straggle by up to %v", h.raise(&net.Straggling, 600), h.stretch(&net.Detour.Most, longest))
}

// split returns the target with up to half of the others, and the rest.
func (h *harm) split() (side, rest []*cluster.Member) {
	rest = slices.DeleteFunc(h.present(), func(m *cluster.Member) bool { return m == h.target })
	h.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	company := h.random.IntN(len(rest)/2 + 1)
	return append([]*cluster.Member{h.target}, rest[:company]...), rest[company:]
}

func (h *harm) cutAll(from, to []*cluster.Member) {
	for _, a := range from {
		for _, b := range to {
			h.CutLink(a.Node, b.Node)
		}
	}
}

func (h *harm) separate(a, b []*cluster.Member) string {
	h.cutAll(a, b)
	h.cutAll(b, a)
	return fmt.Sprintf("%s cut off from %s", names(a), names(b))
}

func (h *harm) partition() string { return h.separate(h.split()) }

func (h *harm) partialPartition() string {
	side, rest := h.split()
	return h.separate(side, rest[:(len(rest)+h.random.IntN(2))/2])
}

func (h *harm) oneWayPartition() string {
	from, to := h.split()
	if h.random.IntN(2) == 0 {
		from, to = to, from
	}
	h.cutAll(from, to)
	return fmt.Sprintf("%s cannot reach %s", names(from), names(to))
}

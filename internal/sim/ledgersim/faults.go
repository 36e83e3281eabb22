package ledgersim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

// harm is a fault at work on miners.
type harm struct {
	*network
	random *rand.Rand
	target *miner
	undo   []func()
}

// miningKinds gives the search's kinds of fault their meaning under proof of work.
var miningKinds = []struct {
	name    string
	inflict func(*harm) string
}{
	{"loss", func(h *harm) string { return raise(h, &h.world.Network.Loss, 500, "%v frames in 1000 are lost") }},
	{"delay", func(h *harm) string {
		return raise(h, &h.world.Network.Latency.Most, interval, "frames take up to %v longer")
	}},
	{"duplication", func(h *harm) string {
		return raise(h, &h.world.Network.Duplication, 500, "%v frames in 1000 arrive twice")
	}},
	{"reordering", func(h *harm) string {
		return raise(h, &h.world.Network.Straggling, 600, "%v frames in 1000 straggle") + raise(h, &h.world.Network.Detour.Most, 2*time.Second, " by up to %v")
	}},
	{"partition", func(h *harm) string { return h.partition(true) }},
	{"one-way-partition", func(h *harm) string { return h.partition(false) }},
	{"crash", func(h *harm) string { return h.keepDown(h.target.Kill, "%s is killed") }},
	{"pause", func(h *harm) string { return h.until(h.target.Pause(), "%s is frozen") }},
	{"clock-jump", (*harm).jump},
	{"power-cut", (*harm).powerCut},
	{"torn-write", func(h *harm) string {
		h.target.Disk.DieAfter(h.random.IntN(16))
		return h.until(h.target.PowerCut, "%s will be killed in its disk work, and then lose power")
	}},
	{"failed-sync", func(h *harm) string {
		h.target.Disk.FailSyncAfter(h.random.IntN(4))
		return h.until(h.target.PowerCut, "a sync of %s will fail, and then its power")
	}},
	{"stall", func(h *harm) string {
		return raise(h, &h.target.JobTime[process.LaneState].Most, time.Second, "the disk of "+h.target.Label+" takes up to %v longer")
	}},
	{"full-disk", func(h *harm) string {
		h.target.Disk.SetFull(true)
		return h.until(func() { h.target.Disk.SetFull(false) }, "the disk of %s is full")
	}},
	{"wipe", func(h *harm) string { return h.keepDown(h.target.empty, "the directory of %s is wiped") }},
}

// MiningKinds returns the kinds of fault that there are under proof of work.
func MiningKinds() (names []string) {
	for _, k := range miningKinds {
		names = append(names, k.name)
	}
	return names
}

func (n *network) inflict(f search.Fault) {
	i := slices.Index(MiningKinds(), f.Kind)
	if i < 0 { // the last of a schedule, which is about quorums
		return
	}
	h := &harm{network: n, random: sim.NewRand(n.result.Seed, 100+uint64(f.Number))}
	h.target = n.miners[h.random.IntN(len(n.miners))]
	what := miningKinds[i].inflict(h)
	n.result.Inflicted = append(n.result.Inflicted, search.Inflicted{Fault: f, What: what})
	n.trace(cluster.Event{Type: "fault", ID: uint64(f.Number), Kind: f.Kind, Text: what})
	healed := false
	heal := func() {
		if !healed {
			healed = true
			for _, undo := range h.undo {
				undo()
			}
			n.trace(cluster.Event{Type: "heal", ID: uint64(f.Number), Kind: f.Kind})
		}
	}
	n.healing = append(n.healing, heal)
	n.world.After(f.Length, heal)
}

func raise[T int | time.Duration](h *harm, value *T, most T, what string) string {
	by := T(1 + h.random.Int64N(int64(most)))
	*value += by
	h.undo = append(h.undo, func() { *value -= by })
	return fmt.Sprintf(what, by)
}

func (h *harm) until(undo func(), what string) string {
	h.undo = append(h.undo, undo)
	return fmt.Sprintf(what, h.target.Label)
}

func (h *harm) keepDown(end func(), what string) string {
	m := h.target
	m.held++
	end()
	return h.until(func() {
		m.held--
		m.start()
	}, what)
}

func (h *harm) powerCut() string {
	if h.random.IntN(3) > 0 {
		return h.keepDown(h.target.PowerCut, "%s loses power")
	}
	for _, h.target = range h.miners {
		h.keepDown(h.target.PowerCut, "%s")
	}
	return "every node loses power"
}

func (h *harm) jump() string {
	m, by := h.target, sim.Span{Least: -time.Second, Most: time.Second}.Draw(h.random)
	m.skew = by
	return h.until(func() { m.skew = 0 }, "the wall clock of %s is off by "+by.Round(time.Millisecond).String())
}

func (h *harm) partition(bothWays bool) string {
	var side []string
	inside := map[*miner]bool{}
	for _, m := range h.miners {
		if inside[m] = m == h.target || h.random.IntN(2) == 0; inside[m] {
			side = append(side, m.Label)
		}
	}
	for _, from := range h.miners {
		for _, to := range h.miners {
			if inside[from] != inside[to] && (bothWays || inside[from]) {
				from.Cut(to.Node)
				h.undo = append(h.undo, func() { from.Mend(to.Node) })
			}
		}
	}
	if bothWays {
		return fmt.Sprint(side, " cut off from the rest")
	}
	return fmt.Sprint(side, " cannot reach the rest")
}

package ledgersim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// harm is a fault at work on miners.
type harm struct {
	*network
	fault.Damage
	random *rand.Rand
	target *miner
}

// miningKinds gives kinds of fault their meaning under proof of work.
var miningKinds = []struct {
	fault.Kind
	inflict func(*harm) string
}{
	{fault.Loss, func(h *harm) string { return raise(h, &h.world.Network.Loss, 500, "%v frames in 1000 are lost") }},
	{fault.Delay, func(h *harm) string {
		return raise(h, &h.world.Network.Latency.Most, interval, "frames take up to %v longer")
	}},
	{fault.Duplication, func(h *harm) string {
		return raise(h, &h.world.Network.Duplication, 500, "%v frames in 1000 arrive twice")
	}},
	{fault.Reordering, func(h *harm) string {
		return raise(h, &h.world.Network.Straggling, 600, "%v frames in 1000 straggle") + raise(h, &h.world.Network.Detour.Most, 2*time.Second, " by up to %v")
	}},
	{fault.Partition, func(h *harm) string { return h.partition(true) }},
	{fault.OneWayPartition, func(h *harm) string { return h.partition(false) }},
	{fault.Crash, func(h *harm) string { return h.keepDown(h.target.Kill, "%s is killed") }},
	{fault.Pause, func(h *harm) string { return h.until(h.target.Pause(), "%s is frozen") }},
	{fault.ClockJump, (*harm).jump},
	{fault.PowerCut, (*harm).powerCut},
	{fault.TornWrite, func(h *harm) string {
		h.target.Disk.DieAfter(h.random.IntN(16))
		return h.until(h.target.PowerCut, "%s will be killed in its disk work, and then lose power")
	}},
	{fault.FailedSync, func(h *harm) string {
		h.target.Disk.FailSyncAfter(h.random.IntN(4))
		return h.until(h.target.PowerCut, "a sync of %s will fail, and then its power")
	}},
	{fault.Stall, func(h *harm) string {
		return raise(h, &h.target.JobTime[process.LaneState].Most, time.Second, "the disk of "+h.target.Label+" takes up to %v longer")
	}},
	{fault.FullDisk, func(h *harm) string {
		h.target.Disk.SetFull(true)
		return h.until(func() { h.target.Disk.SetFull(false) }, "the disk of %s is full")
	}},
	{fault.Wipe, func(h *harm) string { return h.keepDown(h.target.empty, "the directory of %s is wiped") }},
}

// MiningKinds returns the kinds of fault that there are under proof of work.
func MiningKinds() []string { return fault.CatalogueOf(miningKinds).Names() }

func (n *network) inflict(f fault.Fault) {
	k, ok := fault.Find(miningKinds, f.Kind)
	if !ok { // the last of a schedule, which is about quorums
		return
	}
	h := &harm{network: n, random: sim.NewRand(n.result.Seed, 100+uint64(f.Number))}
	h.target = n.miners[h.random.IntN(len(n.miners))]
	what := k.inflict(h)
	n.result.Inflicted = append(n.result.Inflicted, fault.Inflicted{Fault: f, What: what})
	n.trace(cluster.Event{Type: "fault", ID: uint64(f.Number), Kind: f.Kind, Text: what})
	heal := func() {
		if h.Heal() {
			n.trace(cluster.Event{Type: "heal", ID: uint64(f.Number), Kind: f.Kind})
		}
	}
	n.healing = append(n.healing, heal)
	n.world.After(f.Length, heal)
}

func raise[T int | time.Duration](h *harm, value *T, most T, what string) string {
	return fmt.Sprintf(what, fault.Raise(&h.Damage, value, T(1+h.random.Int64N(int64(most)))))
}

func (h *harm) until(undo func(), what string) string {
	h.OnHeal(undo)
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
				h.CutLink(from.Node, to.Node)
			}
		}
	}
	if bothWays {
		return fmt.Sprint(side, " cut off from the rest")
	}
	return fmt.Sprint(side, " cannot reach the rest")
}

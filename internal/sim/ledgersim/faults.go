package ledgersim

import (
	"fmt"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/fault"
)

// An injection is a fault at work on miners.
type injection struct {
	*network
	fault.Injection
	target *miner
}

// miningKinds gives kinds of fault their meaning under proof of work.
var miningKinds = []struct {
	fault.Kind
	inflict func(*injection) string
}{
	{fault.Loss, func(in *injection) string { return raise(in, &in.Network.Loss, 500, "%v frames in 1000 are lost") }},
	{fault.Delay, func(in *injection) string {
		return raise(in, &in.Network.Latency.Most, interval, "frames take up to %v longer")
	}},
	{fault.Duplication, func(in *injection) string {
		return raise(in, &in.Network.Duplication, 500, "%v frames in 1000 arrive twice")
	}},
	{fault.Reordering, func(in *injection) string {
		return raise(in, &in.Network.Straggling, 600, "%v frames in 1000 straggle") + raise(in, &in.Network.Detour.Most, 2*time.Second, " by up to %v")
	}},
	{fault.Partition, func(in *injection) string { return in.partition(true) }},
	{fault.OneWayPartition, func(in *injection) string { return in.partition(false) }},
	{fault.Crash, func(in *injection) string { return in.keepDown(in.target.Kill, "%s is killed") }},
	{fault.Pause, func(in *injection) string { return in.until(in.target.Pause(), "%s is frozen") }},
	{fault.ClockJump, (*injection).jump},
	{fault.PowerCut, (*injection).powerCut},
	{fault.TornWrite, func(in *injection) string {
		in.target.Disk.DieAfter(in.Random.IntN(16))
		return in.until(in.target.PowerCut, "%s will be killed in its disk work, and then lose power")
	}},
	{fault.FailedSync, func(in *injection) string {
		in.target.Disk.FailSyncAfter(in.Random.IntN(4))
		return in.until(in.target.PowerCut, "a sync of %s will fail, and then its power")
	}},
	{fault.Stall, func(in *injection) string {
		return raise(in, &in.target.JobTime[process.LaneState].Most, time.Second, "the disk of "+in.target.Label+" takes up to %v longer")
	}},
	{fault.FullDisk, func(in *injection) string {
		in.target.Disk.SetFull(true)
		return in.until(func() { in.target.Disk.SetFull(false) }, "the disk of %s is full")
	}},
	{fault.Wipe, func(in *injection) string { return in.keepDown(in.target.empty, "the directory of %s is wiped") }},
}

// MiningKinds returns the kinds of fault that there are under proof of work.
func MiningKinds() []string { return fault.CatalogueOf(miningKinds).Names() }

func (n *network) inflict(f fault.Fault) {
	k, ok := fault.Find(miningKinds, f.Kind)
	if !ok { // the last of a schedule, which is about quorums
		return
	}
	in := &injection{network: n, Injection: fault.Injection{Fault: f, Random: sim.NewRand(n.seed, 100+uint64(f.Number))}}
	in.target = sim.Pick(in.Random, n.miners)
	n.faults.Inflict(&in.Injection, func() string { return k.inflict(in) })
}

func raise[T int | time.Duration](in *injection, value *T, most T, what string) string {
	return fmt.Sprintf(what, fault.Raise(&in.Damage, value, T(1+in.Random.Int64N(int64(most)))))
}

func (in *injection) until(undo func(), what string) string {
	in.OnHeal(undo)
	return fmt.Sprintf(what, in.target.Label)
}

func (in *injection) keepDown(end func(), what string) string {
	m := in.target
	m.held++
	end()
	return in.until(func() {
		m.held--
		m.start()
	}, what)
}

func (in *injection) powerCut() string {
	if in.Random.IntN(3) > 0 {
		return in.keepDown(in.target.PowerCut, "%s loses power")
	}
	for _, in.target = range in.miners {
		in.keepDown(in.target.PowerCut, "%s")
	}
	return "every node loses power"
}

func (in *injection) jump() string {
	m, by := in.target, sim.Span{Least: -time.Second, Most: time.Second}.Draw(in.Random)
	m.skew = by
	return in.until(func() { m.skew = 0 }, "the wall clock of %s is off by "+by.Round(time.Millisecond).String())
}

func (in *injection) partition(bothWays bool) string {
	var side []string
	inside := map[*miner]bool{}
	for _, m := range in.miners {
		if inside[m] = m == in.target || in.Random.IntN(2) == 0; inside[m] {
			side = append(side, m.Label)
		}
	}
	for _, from := range in.miners {
		for _, to := range in.miners {
			if inside[from] != inside[to] && (bothWays || inside[from]) {
				in.CutLink(from.Node, to.Node)
			}
		}
	}
	if bothWays {
		return fmt.Sprint(side, " cut off from the rest")
	}
	return fmt.Sprint(side, " cannot reach the rest")
}

package storesim

import (
	"math"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// stirAlarms has a client raise an alarm or disarm one. It raises more often, so the table is often full.
// Most are of kinds that have no effect. NOSPACE, which stops puts, it soon disarms again.
func (c *client) stirAlarms(m *cluster.Member) {
	alarm := store.Alarm{Kind: sim.Pick(c.Rand, []store.AlarmKind{0, 3, -1, math.MaxInt64}), Member: sim.Pick(c.Rand, []uint64{0, 1, math.MaxUint64})}
	switch n := c.Rand.IntN(16); {
	case n < 4:
		c.disarmOne(m)
	case n == 4:
		alarm.Kind = store.NoSpace
		c.write(m, &store.SetAlarm{Alarm: alarm, Raised: true}, func(*answer) { c.disarmSoon(alarm) })
	default:
		c.write(m, &store.SetAlarm{Alarm: alarm, Raised: n > 5}, nil)
	}
}

func (c *client) disarmSoon(alarm store.Alarm) {
	c.After(sim.Span{Most: 200 * time.Millisecond}.Draw(c.Rand), func() {
		c.write(c.anyMember(), &store.SetAlarm{Alarm: alarm}, func(a *answer) {
			if a == nil && !c.finishing {
				c.disarmSoon(alarm)
			}
		})
	})
}

// disarmOne disarms one of the alarms that a member shows. It leaves CORRUPT to the operator.
func (c *client) disarmOne(m *cluster.Member) {
	if !m.Running() {
		return
	}
	if alarms := lists.Filter(serverOf(m).Peek().Alarms(), func(a store.Alarm) bool { return !isCorrupt(a) }); len(alarms) > 0 {
		c.write(m, &store.SetAlarm{Alarm: sim.Pick(c.Rand, alarms)}, nil)
	}
}

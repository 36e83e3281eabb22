package search

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAFaultIsTracedForAsLongAsItIsInForce(t *testing.T) {
	var told []string
	c := cluster.New(cluster.Options{NewMachine: func() machine.StateMachine { return new(chain) }, OnEvent: func(e sim.Event) {
		if e.Blow != 0 {
			told = append(told, e.Type+" "+e.Kind)
		}
	}})
	n, m := newNemesis(Config{}, nil, &operator{Cluster: c}), c.Members[0]
	strike := func(kind string, how func(*injection) string) {
		n.aim(fault.Fault{Kind: kind, Length: time.Hour}, sim.NewRand(1, 1), m).begin(how)
	}
	strike("pause", pause)
	strike("full", fullDisk)
	strike("full again", fullDisk)
	strike("rumour", rumour)
	strike("crash", crash)
	strike("stall of no process", stall)
	n.Run(time.Millisecond)
	testkit.Same(t, "the trace", told, "[fault pause fault full fault rumour fault crash heal pause]")
	n.faults.HealAll()
	strike("full again", fullDisk)
	testkit.Same(t, "after all has healed", told[5:], "[heal full heal crash fault full again]")
}

package search

import (
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// clients start a workload's operations, and make some calls of their own.
type clients struct {
	*cluster.Cluster
	workload   Workload
	stopped    bool
	unanswered map[*cluster.Member]int // calls with no timeout
}

// bursts are drawn from for the mean number of operations that begin together. Operations that
// come singly seldom overlap, share a batch or fill a queue.
var bursts = []int{1, 2, 4, 16}

// startClients starts operations at random, so many a second.
func startClients(on *cluster.Cluster, workload Workload, rate int) *clients {
	c := &clients{Cluster: on, workload: workload, unanswered: map[*cluster.Member]int{}}
	burst := sim.Pick(c.Rand, bursts)
	gap := sim.Span{Most: 2 * time.Second * time.Duration(burst) / time.Duration(rate)}
	var step func()
	step = func() {
		if !c.stopped {
			c.startBurst(1 + c.Rand.IntN(2*burst-1))
			c.After(gap.Draw(c.Rand), step)
		}
	}
	c.After(0, step)
	return c
}

// startBurst starts so many operations, most of them on one member.
func (c *clients) startBurst(operations int) {
	usual := c.anyMember()
	for range operations {
		m := usual
		if c.Rand.IntN(4) == 0 {
			m = c.anyMember()
		}
		c.workload.Step(m)
		if c.Rand.IntN(10) == 0 {
			c.callWithoutTimeout(m)
		}
	}
}

func (c *clients) anyMember() *cluster.Member {
	if m := sim.Pick(c.Rand, c.Members); !m.Removed() {
		return m
	}
	return sim.Pick(c.Rand, c.Present())
}

// callWithoutTimeout finds a member that has lost a request, which clients that give up
// and try again would hide.
func (c *clients) callWithoutTimeout(m *cluster.Member) {
	c.unanswered[m]++
	if c.Rand.IntN(4) == 0 {
		m.Read(0, func(error) { c.unanswered[m]-- })
	} else {
		m.Propose(c.NewProbe(), 0, func([]byte, error) { c.unanswered[m]-- })
	}
}

// writeAndRead tries a write and then a read, until both succeed.
func (c *clients) writeAndRead(m *cluster.Member, done func()) {
	then := func(err error, next func()) {
		if err != nil {
			c.After(50*time.Millisecond, func() { c.writeAndRead(m, done) })
		} else {
			next()
		}
	}
	m.Propose(c.NewProbe(), 0, func(_ []byte, err error) {
		then(err, func() { m.Read(0, func(err error) { then(err, done) }) })
	})
}

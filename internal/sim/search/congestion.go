package search

import (
	"fmt"
	"time"

	"github.com/synod/synod/internal/sim/cluster"
)

const (
	// A congested link carries so many bulk writes a second, as 100 Mbit/s does of the largest.
	bulkWritesPerSecond = 16
	// leastBandwidth leaves room for the workload's own writes.
	leastBandwidth = 16 << 10
	// backlogTime is added to the fault's length, for a backlog to have its effect.
	backlogTime = 2 * time.Second
)

// congestion has bulk writers offer more than the links carry, so that writes wait for
// seconds. What the leader may have in flight still crosses a link in half a second.
func congestion(in *injection) string {
	net := &in.Network
	if net.Bandwidth != 0 {
		return ""
	}
	net.Bandwidth = max(leastBandwidth, 2*int(in.Limits.WindowBytes))
	in.OnHeal(func() { net.Bandwidth = 0 })
	in.Length += backlogTime
	writers, size := (1+in.Random.IntN(7))*bulkWritesPerSecond, net.Bandwidth/bulkWritesPerSecond
	for range writers {
		in.writeInBulk(in.target, size)
	}
	return fmt.Sprintf("%d callers write %d bytes at a time through %s, and links carry %d a second", writers, size, in.target.Name, net.Bandwidth)
}

// writeInBulk makes one write after another, until one fails or the fault heals.
func (in *injection) writeInBulk(m *cluster.Member, size int) {
	m.Propose(in.NewBulkProbe(size), 0, func(_ []byte, err error) {
		if err == nil && !in.Healed {
			in.After(time.Second/bulkWritesPerSecond, func() { in.writeInBulk(m, size) })
		}
	})
}

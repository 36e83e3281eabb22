package search

import (
	"context"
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
	net.Bandwidth = int(max(leastBandwidth, 2*in.Limits.WindowBytes, bulkWritesPerSecond*in.Limits.BatchBytes))
	in.OnHeal(func() { net.Bandwidth = 0 })
	in.Length += backlogTime
	through := []*cluster.Member{in.target}
	if in.Random.IntN(3) > 0 {
		through = in.Present() // so that whoever comes to lead has a backlog
	}
	writers, size := (2+in.Random.IntN(5))*bulkWritesPerSecond, net.Bandwidth/bulkWritesPerSecond
	value := make([]byte, size)
	for _, m := range through {
		for range writers {
			in.startBulkWriter(m, value)
		}
	}
	return fmt.Sprintf("%d callers on each of %s write %d bytes at a time, and links carry %d a second", writers, names(through), size, net.Bandwidth)
}

// startBulkWriter makes one write after another, until one fails or the fault heals.
func (in *injection) startBulkWriter(m *cluster.Member, value []byte) {
	var last *cluster.Call
	var write func()
	write = func() {
		last = m.Propose(in.NewProbeOf(value), 0, func(_ []byte, err error) {
			if err == nil && !in.Healed {
				write()
			}
		})
	}
	write()
	in.OnHeal(func() { last.Cancel(context.Canceled) })
}

package sim

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

const million = 1_000_000

// clock is a monotonic clock that may run fast or slow. It uses whole numbers
// only, so that every machine computes the same readings.
type clock struct {
	setAt   time.Duration // a true time
	reading process.Time  // at that time
	drift   int64         // in millionths
}

func (c *clock) read(now time.Duration) process.Time {
	elapsed := now - c.setAt
	return c.reading.Add(elapsed + time.Duration(int64(elapsed)*c.drift/million))
}

// until returns a true delay after which the clock reads at least t.
func (c *clock) until(now time.Duration, t process.Time) time.Duration {
	left := min(max(t.Sub(c.read(now)), 0), time.Hour)
	return time.Duration(int64(left)*million/(million+c.drift)) + time.Microsecond
}

func (c *clock) adjust(now, jump time.Duration, drift int64) {
	*c = clock{setAt: now, reading: c.read(now).Add(jump), drift: drift}
}

// SetDrift makes the node's clock gain so many millionths, or lose them.
func (n *Node) SetDrift(millionths int) {
	w, drift := n.world, int64(millionths)
	n.clock.adjust(w.now, 0, drift)
	w.bound.adjust(w.now, 0, max(w.bound.drift, drift))
	n.armTimer()
}

// JumpClock moves the node's clock forward.
func (n *Node) JumpClock(by time.Duration) {
	w := n.world
	n.clock.adjust(w.now, by, n.clock.drift)
	w.bound.adjust(w.now, by, w.bound.drift)
	n.armTimer()
}

// ClockBound reads a clock that advances, over any stretch of time, at least as
// much as every node's does. Without drift or jumps it is Now. A promise that
// rests on the nodes' clocks can be held to this one.
func (w *World) ClockBound() time.Duration { return time.Duration(w.bound.read(w.now)) }

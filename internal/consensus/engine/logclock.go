package engine

import (
	"math"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// TickInterval is the most log time that a leader lets pass without a stamp
// while the state machine waits for a wake-up.
const TickInterval = 500 * time.Millisecond

// NoHorizon lets log time run without limit.
const NoHorizon time.Duration = math.MaxInt64

// maxOverrun bounds how far a leader's stamps may pass the horizon. It is a prime, so
// that a coarse clock leaves as many remainders as a fine one.
const maxOverrun = 99_991 * time.Nanosecond

// A LogClock gives log time. Between any two stamps of one log, no more log
// time passes than real time, so nothing timed by it can end early.
type LogClock struct {
	last time.Duration // the newest stamp in this node's log
	at   process.Time  // a local time no earlier than when that stamp was made

	// If limited, the clock stands still once it reaches the horizon.
	horizon time.Duration
	limited bool

	// A leader stops at a point of its own: overrun past the horizon, or past the stamp that it has
	// inherited. Stamps are the fingerprints by which a fork is told, so two leaders with one
	// past must not come to the same ones merely because both have been held up.
	inherited, overrun time.Duration
}

// Last returns the newest stamp, and the local time from which the next is measured.
func (c LogClock) Last() (stamp time.Duration, at process.Time) { return c.last, c.at }

// room returns the most that the next stamp may gain.
func (c LogClock) room() time.Duration {
	if !c.limited {
		return NoHorizon
	}
	stop := max(c.horizon, c.inherited)
	return max(stop+min(c.overrun, NoHorizon-stop)-c.last, 0)
}

// Limit moves the horizon. The time for which the clock has stood at the old one is
// never made up: a renewal that was stamped meanwhile must get its whole TTL.
func (c *LogClock) Limit(now process.Time, horizon time.Duration) {
	if room := c.room(); now.Sub(c.at) > room {
		c.at = now.Add(-room)
	}
	c.horizon, c.limited = horizon, true
}

// Observe notes that the log now ends with the given stamp.
func (c *LogClock) Observe(now process.Time, stamp time.Duration) {
	c.last, c.at = stamp, now
}

// Resume prepares a new leader to stamp. Of the time since the last stamp it
// counts one TickInterval at most. Counting some means that time passes even
// if every leader falls at once. Not counting the rest means that an outage,
// in which nobody could renew a lease, does not end them all.
func (c *LogClock) Resume(now process.Time) {
	c.at = max(c.at, now.Add(-TickInterval))
	c.inherited, c.overrun = c.last, time.Duration(uint64(now)%uint64(maxOverrun))
}

// Stamp returns the log time for a new batch.
func (c *LogClock) Stamp(now process.Time) time.Duration {
	c.Observe(now, c.last+min(now.Sub(c.at), c.room()))
	return c.last
}

// NextTick returns when the leader should stamp a batch for the sake of a state
// machine that wants waking at the given log time.
func (c LogClock) NextTick(wake time.Duration) process.Time {
	if c.last >= wake {
		return process.Never // that batch is on its way
	}
	if c.overrun = 0; c.room() == 0 { // an overrun is not worth a batch
		return process.Never // a stamp would gain nothing
	}
	return c.at.Add(min(wake-c.last, TickInterval, c.room()))
}

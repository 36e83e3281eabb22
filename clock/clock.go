package clock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/clock/offset"
)

// maxFailures is how many trips in a row may fail before a measurement ends.
const maxFailures = 3

// origin is the zero of this process's monotonic clock.
var origin = time.Now()

// monotonic goes by way of the present, so that a time which has lost its monotonic reading
// is not off by every step of the wall clock since the origin.
func monotonic(t, now time.Time) process.Time { return process.Time(now.Sub(origin) + t.Sub(now)) }

// A Trip is the four times of a request and its reply.
type Trip struct {
	// Sent and Received are from [time.Now], just before the request left and just after
	// the reply came.
	Sent, Received time.Time
	// RemoteReceived and RemoteSent are the other machine's clock as it took the request
	// and as it answered. If it reads its clock once, give that time for both.
	RemoteReceived, RemoteSent time.Time
}

// A Probe makes one round trip, always to the same machine. It should fail if the reply
// does not come soon.
type Probe func(ctx context.Context) (Trip, error)

// An Estimate says how another machine's clock stands to this machine's.
type Estimate struct {
	// Offset is how far the other clock is ahead. The truth is within Bound of it.
	Offset, Bound time.Duration
	// Trips is how many round trips it rests on: the last ten at most.
	Trips int
}

// A Clock follows the clock of one other machine. Its zero value is ready for use, and its
// methods may be called from any goroutine.
//
// A step in this machine's clock does no harm. One in the other's, or a sleep of this
// machine, makes the estimate wrong until the next measurement.
type Clock struct {
	// Drift is the most that the two clocks move apart in a second, in seconds. A bound
	// grows at that rate. Zero means 0.0005. Set it before the first trip.
	Drift float64

	mu        sync.Mutex
	estimator offset.Estimator
}

// Add records a trip, such as one that a program makes for its own ends. If the times are
// impossible, it returns an error and forgets the earlier trips too.
func (c *Clock) Add(t Trip) error {
	switch {
	case !(c.Drift >= 0 && c.Drift < 1):
		return fmt.Errorf("the drift is %v; it must be from 0 to below 1", c.Drift)
	case t.Sent.IsZero() || t.Received.IsZero() || t.RemoteReceived.IsZero() || t.RemoteSent.IsZero():
		return errors.New("a trip needs all four of its times")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.estimator.Drift = c.Drift
	now := time.Now() // one for both ends, as its two readings are apart by a different amount each time
	if !c.estimator.Add(monotonic(t.Sent, now), t.RemoteReceived, t.RemoteSent, monotonic(t.Received, now)) {
		return fmt.Errorf("a round trip took %v, of which the other machine claims %v; its clock may have been stepped",
			t.Received.Sub(t.Sent), t.RemoteSent.Sub(t.RemoteReceived))
	}
	return nil
}

// Measure tries ten trips, one after another, and returns the estimate. It stops early if three
// in a row fail, or ctx ends. Fewer trips give a bound that is wider but as true, so it
// returns an error only if it has none to go by.
func (c *Clock) Measure(ctx context.Context, probe Probe) (Estimate, error) {
	measured, failures, last := false, 0, ctx.Err()
	for tries := 0; tries < offset.Window && failures < maxFailures && ctx.Err() == nil; tries++ {
		trip, err := probe(ctx)
		if err == nil {
			err = c.Add(trip)
		}
		if err != nil {
			failures, last = failures+1, err
		} else {
			failures, measured = 0, true
		}
	}
	if e, ok := c.Estimate(); ok && measured {
		return e, nil
	}
	if last == nil { // ctx has just ended, or another goroutine has added an impossible trip
		last = errors.Join(errors.New("no round trip is left to go by"), ctx.Err())
	}
	return Estimate{}, last
}

// Estimate returns the offset as of now. It is not ok before the first trip.
func (c *Clock) Estimate() (e Estimate, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The wall and monotonic clocks cannot be read at one instant, so the one is read
	// between two readings of the other.
	before, wall, after := time.Now(), time.Now(), time.Now()
	doubt := after.Sub(before)
	if e.Offset, e.Bound, ok = c.estimator.Estimate(monotonic(before, after), wall); !ok {
		return Estimate{}, false
	}
	e.Bound, e.Trips = e.Bound+2*doubt, c.estimator.Trips()
	return e, true
}

// Now returns what the other machine's clock reads, to within the bound of [Clock.Estimate].
// Before the first trip it returns this machine's time. A new trip may move it back, so
// take durations with [time.Since] and not with this.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if remote, _, ok := c.estimator.Remote(monotonic(now, now)); ok {
		return remote.Local()
	}
	return now.Round(0)
}

package engine

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

const (
	stamp    = time.Minute
	observed = process.Time(time.Hour)
)

func TestNewLeaderCountsAtMostOneTickOfAnOutage(t *testing.T) {
	for outage, counted := range map[time.Duration]time.Duration{
		0: 0, TickInterval - 1: TickInterval - 1, TickInterval + 1: TickInterval, time.Hour: TickInterval,
	} {
		var c LogClock
		c.Observe(observed, stamp)
		now := observed.Add(outage)
		c.Resume(now)
		first, second := c.Stamp(now), c.Stamp(now.Add(time.Hour))
		if first != stamp+counted || second != first+time.Hour {
			t.Errorf("after an outage of %v the stamps are %v and %v", outage, first, second)
		}
	}
}

func TestNextTick(t *testing.T) {
	var c LogClock
	c.Observe(observed, stamp)
	for wake, want := range map[time.Duration]process.Time{
		0: process.Never, stamp: process.Never, stamp + 1: observed + 1, 1<<63 - 1: observed.Add(TickInterval),
	} {
		if got := c.NextTick(wake); got != want {
			t.Errorf("NextTick(%v) = %v, want %v", wake, got, want)
		}
	}
}

func TestTimeAtTheHorizonIsNotMadeUp(t *testing.T) {
	var c LogClock
	c.Observe(observed, stamp)
	c.Limit(observed, stamp+time.Millisecond)
	if got := c.NextTick(NoHorizon); got != observed.Add(time.Millisecond) {
		t.Errorf("the next tick is at %v, not at the horizon", got)
	}
	now := observed.Add(time.Hour)
	held := c
	if got := held.Stamp(now); got != stamp+time.Millisecond || held.NextTick(NoHorizon) != process.Never {
		t.Errorf("at the horizon the stamp is %v, and the next tick at %v", got, held.NextTick(NoHorizon))
	}
	c.Limit(now, NoHorizon)
	if got := c.Stamp(now.Add(time.Second)); got != stamp+time.Millisecond+time.Second {
		t.Errorf("a second after the horizon was lifted, the stamp is %v", got)
	}
}

func TestLeadersThatAreHeldUpStopAtStampsOfTheirOwn(t *testing.T) {
	for _, horizon := range []time.Duration{stamp - time.Second, stamp, stamp + TickInterval} {
		seen := map[time.Duration]bool{}
		for outage := time.Second; outage < 2*time.Second; outage += 10 * time.Millisecond {
			var c LogClock
			c.Observe(observed, stamp)
			now := observed.Add(outage)
			c.Limit(now, horizon)
			c.Resume(now)
			c.Stamp(now)
			now = now.Add(time.Hour)
			c.Limit(now, horizon)
			if due := c.NextTick(NoHorizon); due != process.Never {
				t.Fatalf("at the horizon, a tick is due at %v", due)
			}
			second, stop := c.Stamp(now), max(horizon, stamp)
			if seen[second] || second < stop || second >= stop+100*time.Microsecond || c.Stamp(now.Add(time.Hour)) != second {
				t.Fatalf("with a horizon of %v, after an outage of %v, the clock stops at %v (as did another: %t)", horizon, outage, second, seen[second])
			}
			seen[second] = true
		}
	}
}

package offset

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/base/process"
	_ "github.com/synod/synod/internal/testing/seeded"
)

const ms = time.Millisecond

// A pair is two machines whose true offset is known.
type pair struct {
	Estimator
	now           process.Time
	local, remote time.Time
	rate          float64 // what the remote clock gains in a second
}

func newPair(offset time.Duration) *pair {
	start := time.Unix(1_800_000_000, 0)
	return &pair{local: start, remote: start.Add(offset)}
}

func (p *pair) pass(d time.Duration) {
	p.now, p.local = p.now.Add(d), p.local.Add(d)
	p.remote = p.remote.Add(d + time.Duration(float64(d)*p.rate))
}

func (p *pair) trip(out, held, back time.Duration) bool {
	sent := p.now
	p.pass(out)
	received := p.remote
	p.pass(held)
	replied := p.remote
	p.pass(back)
	return p.Add(sent, received, replied, p.now)
}

// check fails unless the truth is within the bound. It returns the error and the bound.
func (p *pair) check(t interface{ Fatalf(string, ...any) }) (miss, bound time.Duration) {
	offset, bound, ok := p.Estimate(p.now, p.local)
	truth := p.remote.Sub(p.local)
	if miss = (offset - truth).Abs(); !ok || miss > bound {
		t.Fatalf("estimate %v ± %v (ok: %v), but the truth is %v", offset, bound, ok, truth)
	}
	return miss, bound
}

func upTo(t *rapid.T, limit time.Duration, label string) time.Duration {
	return time.Duration(rapid.Int64Range(0, int64(limit)).Draw(t, label))
}

func TestTheTruthIsWithinTheBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPair(upTo(t, 48*time.Hour, "offset") - 24*time.Hour)
		p.Drift = rapid.SampledFrom([]float64{15e-6, DefaultDrift, 0.1}).Draw(t, "drift")
		slowestOut, slowestBack := upTo(t, time.Second, "slowest out"), upTo(t, time.Second, "slowest back")
		for trips := range 40 {
			p.rate = p.Drift * rapid.SampledFrom([]float64{-1, -0.3, 0, 1}).Draw(t, "rate")
			out, held, back := upTo(t, slowestOut, "out"), upTo(t, 50*ms, "held"), upTo(t, slowestBack, "back")
			if !p.trip(out, held, back) || p.Trips() != min(trips+1, Window) {
				t.Fatalf("after %d honest trips, %d are kept", trips+1, p.Trips())
			}
			drifted := time.Duration(float64(out+held+back) * p.Drift)
			if _, bound := p.check(t); bound > (out+back)/2+drifted+2 {
				t.Fatalf("the bound is %v after delays of %v and %v", bound, out, back)
			}
			p.pass(upTo(t, time.Minute, "pause"))
			p.local = p.local.Add(upTo(t, time.Hour, "local step") - 30*time.Minute)
			p.check(t)
		}
	})
}

func TestOneSidedDelayUsesTheWholeBound(t *testing.T) {
	p := newPair(time.Second)
	p.trip(100*ms, 0, 0)
	if miss, bound := p.check(t); miss < 50*ms || bound > 51*ms {
		t.Errorf("off by %v, with a bound of %v", miss, bound)
	}
}

func TestTheQuickestLegsOfDifferentTripsCombine(t *testing.T) {
	p := newPair(-time.Second)
	p.trip(ms, 0, 200*ms)
	p.trip(200*ms, 0, ms)
	if _, bound := p.check(t); bound > 2*ms {
		t.Errorf("the bound is %v", bound)
	}
}

func TestARemoteStepDropsEarlierTrips(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -time.Hour, 10 * ms, -10 * ms} {
		p := newPair(0)
		for range Window {
			p.trip(ms, ms, ms)
		}
		p.remote = p.remote.Add(step)
		p.trip(ms, ms, ms)
		if p.check(t); p.Trips() != 1 {
			t.Errorf("after a step of %v, %d trips are kept", step, p.Trips())
		}
	}
}

func TestASmallRemoteStepCostsAtMostATripAndPasses(t *testing.T) {
	p := newPair(0)
	p.trip(ms, 0, ms)
	p.remote = p.remote.Add(8 * ms)
	for range Window {
		p.trip(10*ms, 0, 10*ms)
		if offset, _, _ := p.Estimate(p.now, p.local); (offset - 8*ms).Abs() > 20*ms {
			t.Fatalf("the estimate is %v", offset)
		}
	}
	p.check(t)
}

func TestImpossibleTrips(t *testing.T) {
	p := newPair(0)
	if _, _, ok := p.Estimate(p.now, p.local); ok {
		t.Error("an estimate from no trip")
	}
	p.trip(ms, 0, ms)
	if p.Add(0, p.remote, p.remote.Add(time.Second), process.Time(ms)) || p.Trips() != 0 {
		t.Error("a peer may hold a request for longer than the trip took")
	}
	if p.Add(5, p.remote.Add(time.Second), p.remote, 4) {
		t.Error("a reply may precede its request")
	}
}

func TestAWildClockDoesNotWrapRound(t *testing.T) {
	p := newPair(0)
	p.remote = time.Unix(0, math.MinInt64)
	p.trip(ms, 0, ms)
	if offset, _, _ := p.Estimate(p.now, p.local); offset > -290*365*24*time.Hour {
		t.Errorf("a clock in 1677 is %v ahead", offset)
	}
}

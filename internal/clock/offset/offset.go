package offset

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// Window is the number of round trips that an estimate rests on.
const Window = 10

// DefaultDrift is 500 parts per million: the most that NTP corrects a clock's rate by,
// and several times the error of an ordinary crystal.
const DefaultDrift = 500e-6

// Alarming reports whether two clocks are sure to differ by more than a second.
func Alarming(offset, bound time.Duration) bool { return offset.Abs()-bound > time.Second }

// An Estimator follows one remote clock. Its zero value is ready for use.
type Estimator struct {
	// Drift is the most that the remote clock gains or loses in a second of our
	// monotonic clock, in seconds. Zero means DefaultDrift.
	Drift float64

	spans []span // in the order added; they all overlap
}

// A span says that the remote clock was between two readings at one local time.
type span struct {
	at               process.Time
	earliest, latest time.Time
}

// Add records a round trip. The first and last times are of our monotonic clock, and the
// others of the remote wall clock. A peer that stamps its reply once gives that time for both.
//
// Add reports whether the trip is possible. One that took less time than the peer says that
// it spent on it is not: the peer's clock was stepped, so all that was known of it is dropped.
func (e *Estimator) Add(sent process.Time, remoteReceived, remoteSent time.Time, received process.Time) bool {
	trip := received.Sub(sent)
	// Round(0) strips the monotonic reading that a Time from this process would have.
	next := span{received, remoteSent.Round(0), remoteReceived.Round(0).Add(trip + e.slack(trip))}
	if trip < 0 || next.empty() {
		e.spans = nil
		return false
	}
	e.spans = append(e.spans, next)
	_, agreeing := e.intersect(received)
	e.spans = slices.Delete(e.spans, 0, len(e.spans)-min(agreeing, Window))
	return true
}

// Estimate returns how far the remote clock is ahead of ours, given what our monotonic and
// wall clocks read at one moment. The truth is within bound of offset. It is not ok before
// the first trip. An estimate never expires, but its bound grows with its age.
func (e *Estimator) Estimate(now process.Time, wall time.Time) (offset, bound time.Duration, ok bool) {
	remote, bound, ok := e.Remote(now)
	if !ok {
		return 0, 0, false
	}
	return remote.Sub(wall), bound, true
}

// Remote returns what the remote clock reads, to within bound, when our monotonic clock reads now.
func (e *Estimator) Remote(now process.Time) (reading time.Time, bound time.Duration, ok bool) {
	common, agreeing := e.intersect(now)
	width := common.latest.Sub(common.earliest)
	return common.earliest.Add(width / 2), width - width/2, agreeing > 0
}

// Trips returns how many round trips the estimate rests on.
func (e *Estimator) Trips() int { return len(e.spans) }

// intersect goes back from the latest span until one contradicts those after it. It
// returns what they have in common at a local time, and how many they are.
func (e *Estimator) intersect(now process.Time) (common span, agreeing int) {
	for _, s := range slices.Backward(e.spans) {
		s = e.moved(s, now)
		if agreeing > 0 {
			s = s.within(common)
		}
		if s.empty() {
			break
		}
		common = s
		agreeing++
	}
	return common, agreeing
}

func (e *Estimator) moved(s span, to process.Time) span {
	elapsed := to.Sub(s.at)
	slack := e.slack(elapsed)
	return span{to, s.earliest.Add(elapsed - slack), s.latest.Add(elapsed + slack)}
}

// slack is the most that the clocks can drift apart in so much time.
func (e *Estimator) slack(elapsed time.Duration) time.Duration {
	return time.Duration(math.Ceil(float64(elapsed.Abs()) * cmp.Or(e.Drift, DefaultDrift)))
}

func (s span) empty() bool { return s.latest.Before(s.earliest) }

func (s span) within(other span) span {
	if other.earliest.After(s.earliest) {
		s.earliest = other.earliest
	}
	if other.latest.Before(s.latest) {
		s.latest = other.latest
	}
	return s
}

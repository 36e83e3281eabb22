package load

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/base/lists"
)

// The measures that a sample gives, by their titles in a table.
const (
	Rate    = "per second"
	P50     = "p50, ms"
	P99     = "p99, ms"
	Slowest = "the slowest, ms"
	CPU     = "CPU of all servers per call, µs"
	Length  = "over a window of, s"
)

// A Sample is the calls of one stretch of load.
type Sample struct {
	Calls     []Span
	Began     time.Time
	Elapsed   time.Duration
	CPU       time.Duration   // of the servers, if somebody has read it
	latencies []time.Duration // sorted
}

// A Span is the time of one call, counted from the start of its load.
type Span struct{ Sent, Answered time.Duration }

func sampleOf(calls []Span, began time.Time, elapsed time.Duration) Sample {
	latencies := lists.Map(calls, func(c Span) time.Duration { return c.Answered - c.Sent })
	slices.Sort(latencies)
	return Sample{Calls: calls, Began: began, Elapsed: elapsed, latencies: latencies}
}

// A Window is a stretch of time.
type Window struct{ From, To time.Time }

// Since returns the window that ends now.
func Since(from time.Time) Window { return Window{from, time.Now()} }

// Length returns how long the window lasts.
func (w Window) Length() time.Duration { return w.To.Sub(w.From) }

// During returns the calls that were in flight at some time in w.
func (s Sample) During(w Window) Sample {
	from, to := w.From.Sub(s.Began), w.To.Sub(s.Began)
	calls := lists.Filter(s.Calls, func(c Span) bool { return c.Answered >= from && c.Sent <= to })
	return sampleOf(calls, s.Began, w.Length())
}

// Quantile returns the least latency that a share q of the calls stayed within.
func (s Sample) Quantile(q float64) time.Duration {
	return s.latencies[max(0, int(math.Ceil(q*float64(len(s.latencies))))-1)]
}

// Value returns one of the measures.
func (s Sample) Value(measure string) float64 {
	calls := float64(len(s.Calls))
	return map[string]float64{
		Rate: calls / s.Elapsed.Seconds(), CPU: 1e6 * s.CPU.Seconds() / calls, Length: s.Elapsed.Seconds(),
		P50: report.Ms(s.Quantile(0.5)), P99: report.Ms(s.Quantile(0.99)), Slowest: report.Ms(s.Quantile(1)),
	}[measure]
}

// Record adds some measures of a subject to a column.
func (s Sample) Record(column report.Column, subject string, measures ...string) {
	for _, measure := range measures {
		column.Add(subject, measure, s.Value(measure))
	}
}

func (s Sample) String() string {
	return fmt.Sprintf("%6.0f/s  p50 %6.2f ms  p99 %6.2f ms  worst %4.0f ms", s.Value(Rate), s.Value(P50), s.Value(P99), s.Value(Slowest))
}

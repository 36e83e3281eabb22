package study

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/stat"

	"github.com/synod/synod/internal/base/lists"
)

// A Figure is a number, or NaN for none, or infinity for never. JSON has null for both.
type Figure float64

// IsNumber reports whether f is neither of those.
func (f Figure) IsNumber() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

// MarshalJSON implements [json.Marshaler].
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.IsNumber() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

// String rounds to the millionths in which readings are kept.
func (f Figure) String() string {
	switch {
	case math.Abs(float64(f)) <= 0.5e-6:
		return "0" // never "-0"
	case f.IsNumber():
		return humanize.Ftoa(float64(f))
	case f > 0:
		return "never"
	}
	return "-"
}

// Figures converts numbers.
func Figures(numbers []float64) []Figure {
	return lists.Map(numbers, func(n float64) Figure { return Figure(n) })
}

// A Spread is of one figure over all runs. Each of its values is that of some
// run, and a run that never converges ranks last, so it cannot flatter the median.
type Spread struct {
	Min    Figure `json:"min"`
	P5     Figure `json:"p5"`
	Median Figure `json:"median"`
	P95    Figure `json:"p95"`
	Max    Figure `json:"max"`
}

// SpreadOf returns the spread of a figure over one run or more.
func SpreadOf(runs []Run, of func(Run) Figure) Spread {
	values := lists.Map(runs, func(run Run) float64 { return float64(of(run)) })
	slices.Sort(values)
	at := func(p float64) Figure { return Figure(stat.Quantile(p, stat.Empirical, values, nil)) }
	return Spread{at(0), at(0.05), at(0.5), at(0.95), at(1)}
}

// A Scale says how a method's errors are shown to people.
type Scale struct {
	Factor, Tolerance float64
	Unit, Meaning     string
}

// Format returns an error with its unit.
func (s Scale) Format(err Figure) string { return fmt.Sprintf("%.3g%s", float64(err)*s.Factor, s.Unit) }

// Target returns the tolerance in words.
func (s Scale) Target() string {
	return fmt.Sprintf("%.3g%s", s.Tolerance*s.Factor, cmp.Or(s.Unit, " unit"))
}

package flow

import "github.com/synod/synod/internal/mesh/averaging"

// A mass is what flows: weight times value, and weight. Both are counted in
// 1/fineness of a millionth of a millionth, so that rounding stays far below
// what a reading can express.
type mass struct{ sum, weight averaging.Wide }

const fineness = 256

// Two masses agree to within one part in so many.
const (
	quietPrecision   = 1_000_000_000 // then it is not worth a message
	settledPrecision = 1_000_000
)

var (
	// noise is a difference that rounding alone can keep up.
	noise = averaging.Widen(4 * fineness)
	// faint is a billionth: a weight so small that no reading is behind it.
	faint = averaging.Widen(1000 * fineness)
)

func massOf(r averaging.Reading) mass {
	return mass{averaging.Product(r.Weight, r.Value), averaging.Product(r.Weight, averaging.One)}.times(fineness)
}

func (m mass) plus(x mass) mass   { return mass{m.sum.Add(x.sum), m.weight.Add(x.weight)} }
func (m mass) minus(x mass) mass  { return mass{m.sum.Sub(x.sum), m.weight.Sub(x.weight)} }
func (m mass) times(n int64) mass { return mass{m.sum.Mul(n), m.weight.Mul(n)} }
func (m mass) over(n int) mass    { return mass{m.sum.Div(n), m.weight.Div(n)} }

// tolerance returns the difference from m that is negligible at a precision.
func (m mass) tolerance(precision int) mass {
	return mass{m.sum.Abs(), m.weight.Abs()}.over(precision).plus(mass{noise, noise})
}

func (m mass) exceeds(tolerance mass) bool {
	return tolerance.sum.Less(m.sum.Abs()) || tolerance.weight.Less(m.weight.Abs())
}

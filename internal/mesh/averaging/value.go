package averaging

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Value is a fixed-point number, counted in millionths. Sums of Values are
// exact, so they depend neither on their order nor on the processor.
type Value int64

// One is the Value 1, and MaxValue the greatest magnitude of a reading.
const (
	One      Value = 1_000_000
	MaxValue       = 1_000_000_000_000 * One
)

// The errors of [FromFloat] and [ParseValue] wrap one of these.
var (
	ErrNotANumber = errors.New("not a number")
	ErrOverflow   = errors.New("out of range: a value lies between -1e12 and 1e12")
)

// FromFloat rounds f to the nearest millionth.
func FromFloat(f float64) (Value, error) {
	if math.IsNaN(f) {
		return 0, fmt.Errorf("NaN is %w", ErrNotANumber)
	}
	if math.Abs(f) > MaxValue.Float() {
		return 0, fmt.Errorf("%g is %w", f, ErrOverflow)
	}
	// Scaling f in one piece would round away digits of a large number.
	whole, fraction := math.Modf(f)
	return Value(whole)*One + Value(math.Round(fraction*float64(One))), nil
}

// ParseValue reads a number such as 21.5 or -3e4, and rounds it as [FromFloat] does.
func ParseValue(text string) (Value, error) {
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%.40q is %w", text, ErrOverflow)
	case err != nil:
		return 0, fmt.Errorf("%.40q is %w", text, ErrNotANumber)
	}
	return FromFloat(f)
}

// Float returns v as a floating-point number.
func (v Value) Float() float64 { return Widen(v).Over(Widen(One)) }

// String returns v in decimal, exactly, without trailing zeros.
func (v Value) String() string {
	sign, size := "", uint64(v)
	if v < 0 {
		sign, size = "-", -size
	}
	text := fmt.Sprintf("%s%d.%06d", sign, size/uint64(One), size%uint64(One))
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

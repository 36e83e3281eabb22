package averaging

import (
	"math/big"
	"math/bits"

	"github.com/synod/synod/internal/base/wire"
)

// Wide is a signed 128-bit integer. It holds the sum of weight times value over
// a hundred million readings at the limits of both. Past that it wraps, so that no
// number from a peer can cause a panic.
type Wide struct{ hi, lo uint64 }

// Widen converts an integer.
func Widen[T ~int64 | ~int](v T) Wide { return Wide{uint64(int64(v) >> 63), uint64(v)} }

// Product returns a times b, in millionths of millionths.
func Product(a, b Value) Wide { return Widen(a).Mul(int64(b)) }

// Add returns w + x.
func (w Wide) Add(x Wide) Wide {
	lo, carry := bits.Add64(w.lo, x.lo, 0)
	return Wide{w.hi + x.hi + carry, lo}
}

// Sub returns w - x.
func (w Wide) Sub(x Wide) Wide {
	lo, borrow := bits.Sub64(w.lo, x.lo, 0)
	return Wide{w.hi - x.hi - borrow, lo}
}

// Neg returns -w.
func (w Wide) Neg() Wide { return Wide{}.Sub(w) }

// Abs returns the magnitude of w.
func (w Wide) Abs() Wide {
	if w.negative() {
		return w.Neg()
	}
	return w
}

// Mul returns w times n.
func (w Wide) Mul(n int64) Wide {
	x := Widen(n)
	hi, lo := bits.Mul64(w.lo, x.lo)
	return Wide{hi + w.hi*x.lo + w.lo*x.hi, lo}
}

// Div returns w divided by the positive n, rounded towards zero.
func (w Wide) Div(n int) Wide {
	size, by := w.Abs(), uint64(n)
	lo, _ := bits.Div64(size.hi%by, size.lo, by)
	quotient := Wide{size.hi / by, lo}
	if w.negative() {
		return quotient.Neg()
	}
	return quotient
}

// Less reports whether w < x.
func (w Wide) Less(x Wide) bool {
	return int64(w.hi) < int64(x.hi) || w.hi == x.hi && w.lo < x.lo
}

// Over returns the float64 nearest to w / x, or 0 if x is zero.
func (w Wide) Over(x Wide) float64 {
	if x == (Wide{}) || w == (Wide{}) {
		return 0
	}
	if w.fitsFloat() && x.fitsFloat() {
		return float64(int64(w.lo)) / float64(int64(x.lo))
	}
	var a, b, quotient big.Float
	f, _ := quotient.SetPrec(53).Quo(a.SetInt(w.big()), b.SetInt(x.big())).Float64()
	return f
}

func (w Wide) negative() bool { return int64(w.hi) < 0 }

// fitsFloat reports whether both an int64 and a float64 hold w exactly.
func (w Wide) fitsFloat() bool {
	size := w.Abs()
	return size.hi == 0 && size.lo < 1<<63 && bits.Len64(size.lo)-bits.TrailingZeros64(size.lo) <= 53
}

func (w Wide) big() *big.Int {
	n := big.NewInt(int64(w.hi))
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(w.lo))
}

// Append appends w as two zigzag varints: its low word, signed, and what that leaves of the high one.
func (w Wide) Append(b []byte) []byte {
	low := int64(w.lo)
	return wire.AppendInt(wire.AppendInt(b, low), int64(w.Sub(Widen(low)).hi))
}

// ReadWide reads what [Wide.Append] wrote.
func ReadWide(r *wire.Reader) Wide {
	low := Widen(r.Int())
	return low.Add(Wide{hi: uint64(r.Int())})
}

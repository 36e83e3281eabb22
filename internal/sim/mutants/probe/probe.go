// Package probe holds the switches that the command mutants, and the tests of package planted, compile into the code.
// Each function stands for an expression or a statement of the mutant that id numbers, and does what
// the original does unless that mutant is on. The environment says which is on, if any.
//
//rules:class free
package probe

import "cmp"

var (
	on      = -1
	counts  []Count // by mutant; nil unless this is the baseline
	peeking bool    // at operands that the original does not evaluate
)

// A Count says how often a mutant was reached, and how often it would have differed.
type Count struct{ Reached, Differed uint64 }

// mutates reports whether the mutant is on and differs from the original here.
func mutates(id int, differs bool) bool {
	if counts != nil && !peeking {
		counts[id].Reached++
		if differs {
			counts[id].Differed++
		}
	}
	return differs && id == on
}

// Flip is a condition, which the mutant negates.
func Flip(id int, value bool) bool { return value != mutates(id, true) }

// Force is a condition, which the mutant takes to be forced. If it is an operand, then rest, unless
// nil, evaluates the later ones without side effects. They may decide the whole in any case.
func Force(id int, value, forced bool, rest func() bool) bool {
	differs := value != forced
	if differs && rest != nil && counts != nil && !peeking {
		differs = !decides(rest, forced)
	}
	return value != mutates(id, differs)
}

// decides is false if rest panics, since the mutant then does too.
func decides(rest func() bool, neutral bool) bool {
	peeking = true
	defer func() {
		peeking = false
		_ = recover()
	}()
	return rest() != neutral
}

// Less is a < b, and a <= b in the mutant.
func Less[T cmp.Ordered](id int, a, b T) bool { return mutates(id, a == b) != (a < b) }

// AtMost is a <= b, and a < b in the mutant.
func AtMost[T cmp.Ordered](id int, a, b T) bool { return mutates(id, a == b) != (a <= b) }

// Greater is a > b, and a >= b in the mutant.
func Greater[T cmp.Ordered](id int, a, b T) bool { return Less(id, b, a) }

// AtLeast is a >= b, and a > b in the mutant.
func AtLeast[T cmp.Ordered](id int, a, b T) bool { return AtMost(id, b, a) }

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Step is x + by, and x in the mutant.
func Step[T integer](id int, x T, by int) T {
	if mutates(id, true) {
		return x
	}
	return x + T(by)
}

// Keep reports whether to make a call, which the mutant does not.
func Keep(id int) bool { return !mutates(id, true) }

// Try is a call that returns an error, and nil in the mutant.
func Try(id int, call func() error) error {
	if mutates(id, true) {
		return nil
	}
	return call()
}

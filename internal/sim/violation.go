package sim

import (
	"fmt"
	"runtime/debug"
	"time"
)

// NoFalseAlarm is the property that every world is held to: nothing panics, halts or
// reports damage without a cause.
const NoFalseAlarm = "no-false-alarm"

// A Violation is a property that did not hold.
type Violation struct { //nolint:errname // it is a finding first, and an error for convenience
	Property string
	Detail   string
	At       time.Duration
}

func (v *Violation) Error() string {
	return fmt.Sprintf("%s violated at %v: %s", v.Property, v.At, v.Detail)
}

// Violate records a violation and ends the world, unless it has ended already.
func (w *World) Violate(property, format string, args ...any) {
	if w.Violation == nil {
		w.Violation = &Violation{Property: property, Detail: fmt.Sprintf(format, args...), At: w.now}
		w.Trace(Event{Type: "violation", Kind: property, Text: w.Violation.Detail})
		w.ended = true
	}
}

// Count notes that a rare path was taken.
func (w *World) Count(path string) { w.Reached[path]++ }

// Guard calls fn, and turns a panic into a violation.
func (w *World) Guard(fn func()) {
	defer func() {
		if cause := recover(); cause != nil {
			w.Violate(NoFalseAlarm, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	fn()
}

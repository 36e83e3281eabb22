package search

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/sim/fault"
)

// maxShrinkRuns bounds the work of Shrink.
const maxShrinkRuns = 200

// Shrink looks for a short list of a failed run's faults that still violates the
// same property. It returns that list, for Config.Only, and its run.
func Shrink(cfg Config, failed Result) (only []int, shrunk Result) {
	only, shrunk = cfg.Only, failed
	scheduled, runs := lists.Map(cfg.schedule(failed.Seed).Only(only), func(f fault.Fault) int { return f.Number }), 0
	cfg.Trace = nil
	try := func(keep []int) bool {
		runs++
		cfg.Only = append([]int{}, keep...) // not nil, even if empty
		result := Run(cfg, failed.Seed)
		if result.Violation == nil || result.Violation.Property != failed.Violation.Property {
			return false
		}
		only, shrunk = cfg.Only, result
		return true
	}
	if try(nil) || !try(scheduled) {
		return only, shrunk // the second, if the machine is not even deterministic
	}
	// Drop runs of faults, halving their length down to one, and go round again
	// for as long as that helps.
	for before := len(only) + 1; len(only) < before; {
		before = len(only)
		for size := (len(only) + 1) / 2; size > 0; size /= 2 {
			for start := 0; start < len(only) && runs < maxShrinkRuns; {
				if !try(slices.Concat(only[:start], only[min(start+size, len(only)):])) {
					start += size
				}
			}
		}
	}
	return only, shrunk
}

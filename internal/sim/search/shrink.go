package search

import "slices"

// maxShrinkRuns bounds the work of Shrink.
const maxShrinkRuns = 200

// Shrink looks for a short list of a failed run's faults that still violates the
// same property. It returns that list, for Config.Only, and its run.
func Shrink(cfg Config, failed Result) (only []int, shrunk Result) {
	cfg.Trace = nil
	return ShrinkWith(func(keep []int) Result {
		cfg.Only = keep
		return Run(cfg, failed.Seed)
	}, failed, cfg.Only, cfg.schedule(failed.Seed).Only(cfg.Only).Numbers())
}

// ShrinkWith is Shrink for any kind of run. It is given a way to repeat the failed one
// with some faults only, the list that it was made with, and the faults that it had.
func ShrinkWith(repeat func(only []int) Result, failed Result, given, scheduled []int) (only []int, shrunk Result) {
	runs := 0
	try := func(keep []int) bool {
		runs++
		keep = append([]int{}, keep...) // not nil, even if empty
		result := repeat(keep)
		if result.Violation == nil || result.Violation.Property != failed.Violation.Property {
			return false
		}
		only, shrunk = keep, result
		return true
	}
	only, shrunk = given, failed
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

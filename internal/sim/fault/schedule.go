package fault

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Fault is one entry of a run's schedule.
type Fault struct {
	// Number is its place in the full schedule, from 1.
	Number int
	Kind   string
	At     time.Duration
	Length time.Duration
	// Awaits, if set, is what it waits for from At on.
	Awaits string `json:"-"`
	// OwnSeed is for its own choices, so that they survive shrinking.
	OwnSeed uint64 `json:"-"`
}

// Inflicted is a fault that took place, with what it did.
type Inflicted struct {
	Fault
	What string
}

// A Schedule has the faults of one run, in order of time.
type Schedule []Fault

// NewSchedule sorts and numbers the faults, in place.
func NewSchedule(faults []Fault) Schedule {
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	for i := range faults {
		faults[i].Number = i + 1
	}
	return faults
}

// Only returns the faults with the given numbers, or all of them if that is nil.
func (s Schedule) Only(numbers []int) Schedule {
	return slices.DeleteFunc(slices.Clone(s), func(f Fault) bool { return numbers != nil && !slices.Contains(numbers, f.Number) })
}

// Numbers picks faults from a schedule. Nil is all of them. It is also a flag's value.
type Numbers []int

// Set reads "none", or a list such as 3,7.
func (n *Numbers) Set(list string) error {
	if *n = (Numbers{}); list == "none" {
		return nil
	}
	for word := range strings.SplitSeq(list, ",") {
		number, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || number < 1 {
			return errors.New("want none, or numbers from 1 such as 3,7")
		}
		*n = append(*n, number)
	}
	return nil
}

// Type names the value in a command's help.
func (*Numbers) Type() string { return "list" }

func (n *Numbers) String() string {
	if *n != nil && len(*n) == 0 {
		return "none"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint([]int(*n)), "[]"), " ", ",")
}

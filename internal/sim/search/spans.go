package search

import (
	"slices"

	"github.com/synod/synod/internal/sim/cluster"
)

// A fault must be in force from when it is inflicted until it heals, as a trace says it is.

// lastsAsLongAsTheProcess reports whether the target has one, and heals the fault when that ends.
func (in *injection) lastsAsLongAsTheProcess() bool {
	if !in.target.Running() {
		return false
	}
	in.supervisor.whenEnded(in.target, func() { in.faults.Heal(&in.Injection) })
	return true
}

// A claim is a setting of a member that one fault has changed. If a second could change
// it too, the first to heal would end both.
type claim struct {
	member  *cluster.Member
	setting string
}

// claims reports whether a setting of the target is free, and holds it until the fault heals.
func (in *injection) claims(setting string) bool {
	c := claim{in.target, setting}
	if slices.Contains(in.claimed, c) {
		return false
	}
	in.claimed = append(in.claimed, c)
	in.OnHeal(func() { in.claimed = slices.DeleteFunc(in.claimed, func(other claim) bool { return other == c }) })
	return true
}

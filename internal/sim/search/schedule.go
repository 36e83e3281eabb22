package search

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/fault"
)

// schedule draws a run's faults. Each run uses only some of the allowed kinds,
// as a bug that needs two of them often hides when a third is present.
func schedule(random *rand.Rand, allowed []string, byzantine bool, length time.Duration) fault.Schedule {
	var all, mix []string
	for _, k := range kinds {
		if allowed != nil && !slices.Contains(allowed, k.Name) || k.Group == fault.Byzantine && !byzantine {
			continue
		}
		all = append(all, k.Name)
		if random.IntN(5) < 2 || k.Group == fault.Byzantine && random.IntN(2) == 0 {
			mix = append(mix, slices.Repeat([]string{k.Name}, k.weight*(1+random.IntN(3)))...)
		}
	}
	if len(mix) == 0 {
		mix = all
	}
	if len(mix) == 0 {
		return nil
	}

	const ms = time.Millisecond
	lengths := []sim.Span{{Least: ms, Most: 50 * ms}, {Least: 50 * ms, Most: 700 * ms}, {Least: 300 * ms, Most: 1500 * ms}, {Least: 1000 * ms, Most: 5000 * ms}}
	var faults []fault.Fault
	for i := range 1 + int(length/time.Second)*(1+random.IntN(8))/2 {
		at := sim.Span{Most: length - 1}.Draw(random)
		if i > 0 && random.IntN(3) == 0 { // trouble comes in bursts
			at = min(faults[i-1].At+lengths[random.IntN(2)].Draw(random), length-1)
		}
		faults = append(faults, fault.Fault{Kind: pick(random, mix), At: at, Length: pick(random, lengths).Draw(random), OwnSeed: random.Uint64()})
	}
	return fault.NewSchedule(append(faults, fault.Fault{Kind: minorityKind, At: length, OwnSeed: random.Uint64()}))
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

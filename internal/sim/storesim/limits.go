package storesim

import "github.com/synod/synod/internal/sim"

// drawLimits chooses the store's limits for the whole run. The founders have their machines
// already, and have applied nothing.
func (w *workload) drawLimits() {
	if w.oneIn(4) {
		w.limits.SweepStep = 32
	}
	if w.oneIn(6) {
		w.mostAlarms = 2 + w.Rand.IntN(4)
		w.limits.Alarms = w.mostAlarms
	}
	if w.oneIn(6) {
		w.expiryStep = sim.Pick(w.Rand, []int{1, 3})
		w.limits.ExpiryStep = w.expiryStep
	}
	if w.oneIn(2) {
		w.limits.LongBacklog = 4 << w.Rand.IntN(4)
		w.limits.SortSlack, w.limits.BacklogLen = w.Rand.IntN(3), 1+w.Rand.IntN(3)
		w.limits.LightBytes = 64 << w.Rand.IntN(5)
	}
	for _, m := range w.Members {
		if m.Running() {
			serverOf(m).UseLimits(w.limits)
		}
	}
}

package storesim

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
	for _, m := range w.Members {
		if m.Running() {
			serverOf(m).UseLimits(w.limits)
		}
	}
}

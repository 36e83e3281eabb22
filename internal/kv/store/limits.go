package store

// Limits bounds the work of one batch, and the alarms. They decide the replicated state, so they must be
// equal on every member, and only a simulator may change them.
type Limits struct {
	// SweepStep is how many changes one batch sweeps, beyond as many as the
	// batch before it made. So the sweep outruns any rate of writes.
	SweepStep uint64
	// Alarms is how many may be raised at once.
	Alarms int
}

// DefaultLimits returns those of every real store.
func DefaultLimits() Limits { return Limits{SweepStep: 2048, Alarms: maxAlarms} }

// UseLimits replaces the default limits, before anything is applied.
func (s *Store) UseLimits(limits Limits) { s.limits, s.state.mostAlarms = limits, limits.Alarms }

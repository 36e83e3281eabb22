package store

// Limits bounds the work of one batch. They decide the replicated state, so they must be
// equal on every member, and only a simulator may change them.
type Limits struct {
	// SweepStep is how many changes one batch sweeps, beyond as many as the
	// batch before it made. So the sweep outruns any rate of writes.
	SweepStep uint64
}

// DefaultLimits returns those of every real store.
func DefaultLimits() Limits { return Limits{SweepStep: 2048} }

// UseLimits replaces the default limits, before anything is applied.
func (s *Store) UseLimits(limits Limits) { s.limits = limits }

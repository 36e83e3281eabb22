package store

// Limits are the thresholds that only a simulator may change, so that small runs cross them.
type Limits struct {
	// These decide the replicated state, so they must be equal on every member.

	// SweepStep is how many changes one batch sweeps, beyond as many as the
	// batch before it made. So the sweep outruns any rate of writes.
	SweepStep uint64
	// ExpiryStep is the number of leases and keys after which one batch stops ending leases.
	ExpiryStep int
	// Alarms is how many may be raised at once.
	Alarms int

	// These choose between two ways to the same answer. Each is explained at its default.

	LongBacklog                       uint64
	SortSlack, BacklogLen, LightBytes int
}

// DefaultLimits returns those of every real store.
func DefaultLimits() Limits {
	return Limits{
		SweepStep: 2048, ExpiryStep: expiryStep, Alarms: maxAlarms,
		LongBacklog: longBacklog, SortSlack: sortSlack, BacklogLen: backlogLen, LightBytes: lightBytes,
	}
}

// UseLimits replaces the default limits, before anything is applied.
func (s *Store) UseLimits(limits Limits) { s.state.limits = &limits }

package store

// Counts are what one copy of the store has applied since it was made, a replay included.
// They are for monitoring, and no part of the state.
type Counts struct {
	// Puts counts those in transactions too, and PutBytes their keys and values.
	Puts, PutBytes uint64
	// Deletes counts the operations, whatever they found, and each key that ended with its lease.
	Deletes uint64
	// These count leases. One that expires is not among the Revoked.
	Granted, Renewed, Revoked, Expired uint64
}

// Counts returns them as of now.
func (s *Store) Counts() Counts { return s.counts }

// LeaseCount returns the number of leases.
func (v *View) LeaseCount() int { return v.leases.Len() }

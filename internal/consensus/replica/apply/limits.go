package apply

import "time"

// Limits bounds the tables of a State. They decide which commands run and which results are
// kept, so they must be equal on every member, and for as long as the cluster lasts.
type Limits struct {
	// SessionBytes bounds the results that one session keeps.
	SessionBytes int
	// Requests bounds the request ids. A full table refuses new ones, since dropping an old
	// one early would let its request run twice.
	Requests int
	// RequestBytes bounds the results that are kept for those ids. Its last quarter is for results
	// up to SmallResult, so that a few large ones do not cost every other caller its own.
	RequestBytes, SmallResult int
	// Superseded turns are swept out when they outnumber the other requests by more than StaleSlack,
	// or hold more than StaleBytes.
	StaleSlack, StaleBytes int
	// PieceLifetime is the log time for which pieces wait for the next.
	PieceLifetime time.Duration
}

// DefaultLimits returns those of every real cluster.
func DefaultLimits() Limits {
	return Limits{
		SessionBytes: 16 << 20, Requests: 1 << 20, RequestBytes: 64 << 20, SmallResult: 1 << 10, StaleSlack: 64, StaleBytes: 8 << 20,
		PieceLifetime: pieceLifetime,
	}
}

// UseLimits replaces the default limits, before anything is applied.
func (s *State) UseLimits(limits Limits) { s.limits = limits }

// Remembered is what the tables hold.
type Remembered struct {
	// OwnOutcomes counts the bundles in this member's session.
	OwnOutcomes int
	// SessionBytes is of the results in the largest session.
	SessionBytes           int
	Requests, RequestBytes int
}

// Remembered goes through the results themselves, and trusts none of the sums by which the limits are enforced.
func (s *State) Remembered() (r Remembered) {
	for _, each := range s.sessions {
		bytes := 0
		for _, o := range each.outcomes {
			bytes += sizeOf(o.Results)
		}
		if r.SessionBytes = max(r.SessionBytes, bytes); each.Origin == s.self {
			r.OwnOutcomes = len(each.outcomes)
		}
	}
	for _, each := range s.requests.queue {
		r.Requests, r.RequestBytes = r.Requests+1, r.RequestBytes+len(each.result.Data)
	}
	return r
}

package once

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// shunSpell is for how long an endpoint that failed a write is a last resort.
	shunSpell = 10 * time.Second
	// An attempt gets four times what writes have been taking, within these bounds.
	minTimeout = 500 * time.Millisecond
	maxTimeout = 8 * time.Second
)

// A router chooses the endpoint for each attempt. It stays with one that says it
// leads, and otherwise takes them in turn, which soon finds the leader. As a hint
// names no address, it can lead nowhere but to the client's own endpoints.
type router struct {
	mu      sync.Mutex
	leader  string
	failed  map[string]time.Time // when each endpoint last did, if within shunSpell
	next    int
	latency time.Duration // a moving average over answered attempts
}

// choose returns an index into ready, which is not empty.
func (r *router) choose(ready []string, now time.Time) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(ready, r.leader); i >= 0 {
		return i
	}
	maps.DeleteFunc(r.failed, func(_ string, at time.Time) bool { return now.Sub(at) > shunSpell })
	best := (r.next + 1) % len(ready)
	for first, step := best, 1; step < len(ready); step++ {
		if i := (first + step) % len(ready); r.failed[ready[i]].Before(r.failed[ready[best]]) {
			best = i
		}
	}
	r.next = best
	return best
}

func (r *router) noteAnswer(endpoint string, leads bool, took time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.failed, endpoint)
	r.latency += (took - r.latency) / 8
	if leads {
		r.leader = endpoint
	} else if r.leader == endpoint {
		r.leader = ""
	}
}

func (r *router) noteFailure(endpoint string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed == nil {
		r.failed = map[string]time.Time{}
	}
	r.failed[endpoint] = now
	if r.leader == endpoint {
		r.leader = ""
	}
}

// timeout returns how long a write's first attempt may take. It follows the
// cluster's pace, so that retries do not add to an overload.
func (r *router) timeout() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return min(max(4*r.latency, minTimeout), maxTimeout)
}

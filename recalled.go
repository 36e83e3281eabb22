package synod

import (
	"slices"
	"sync"
	"time"
)

// maxRecalled bounds the recoveries whose request ids this program keeps.
const maxRecalled = 8

// recalled keeps a seed that names only a recovery's Time from losing its request ids,
// which would let a repeated ProposeOnce run twice. Log time counts nanoseconds, so it
// tells one recovery from another.
var recalled recoveries

type recoveries struct {
	mu     sync.Mutex
	latest []Recovery // oldest first
}

func (r *recoveries) add(found Recovery) {
	if found.Time == 0 || len(found.Requests) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = append(r.latest, found)
	r.latest = slices.Delete(r.latest, 0, max(len(r.latest)-maxRecalled, 0))
}

func (r *recoveries) requestsAt(t time.Duration) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, found := range slices.Backward(r.latest) {
		if found.Time == t {
			return found.Requests
		}
	}
	return nil
}

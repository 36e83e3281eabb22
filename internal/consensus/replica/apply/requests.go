package apply

import (
	"crypto/sha256"
	"slices"
	"time"
)

// A request is a command that ran under its caller's id. It is immutable.
type request struct {
	id     string
	hash   [sha256.Size]byte
	ranAt  time.Duration
	result Result
}

// requests remembers callers' ids for RequestIDLifetime. All of it follows from
// the queue, which is what a snapshot holds.
type requests struct {
	queue      []*request          // oldest first; snapshots share it, so no element is overwritten
	latest     map[string]*request // by placeOf; the rest of the queue is stale
	bytes      int                 // of the results in the queue
	staleBytes int
}

// once runs the command unless its id has been seen, and returns the result and its size.
// run is told a size above which the table keeps no result.
func (t *requests) once(c Command, now time.Duration, limits *Limits, run func(keeps int) (Result, int)) (Result, int) {
	if c.ID == TicketID {
		return sized(Result{Data: ticketAt(now)})
	}
	hash := sha256.Sum256(c.Data)
	old := t.latest[placeOf(c.ID)]
	switch {
	case old != nil && old.id == c.ID && old.hash == hash:
		return sized(old.result)
	case old != nil && !follows(c.ID, old.id), untimely(c.ID, now):
		return Result{Code: IDReused}, 0
	case len(t.queue) >= limits.Requests:
		return Result{Code: IDsExhausted}, 0
	}
	result, size := run(max(limits.SmallResult, limits.RequestBytes*3/4-t.bytes))
	kept := result
	if !t.hasRoom(size, limits) {
		kept = Result{Code: Forgotten}
	}
	t.add(&request{id: c.ID, hash: hash, ranAt: now, result: kept})
	if old != nil && (len(t.queue) > 2*len(t.latest)+limits.StaleSlack || t.staleBytes > limits.StaleBytes) {
		t.sweep()
	}
	return result, size
}

func (t *requests) hasRoom(size int, limits *Limits) bool {
	if size > limits.SmallResult {
		return t.bytes+size <= limits.RequestBytes*3/4
	}
	return t.bytes+size <= limits.RequestBytes
}

func (t *requests) add(r *request) {
	if t.latest == nil {
		t.latest = map[string]*request{}
	}
	place := placeOf(r.id)
	if old := t.latest[place]; old != nil {
		t.staleBytes += len(old.result.Data)
	}
	t.queue = append(t.queue, r)
	t.latest[place] = r
	t.bytes += len(r.result.Data)
}

func (t *requests) isStale(r *request) bool { return t.latest[placeOf(r.id)] != r }

func (t *requests) sweep() {
	t.queue, t.bytes, t.staleBytes = slices.DeleteFunc(slices.Clone(t.queue), t.isStale), t.bytes-t.staleBytes, 0
}

func (t *requests) expire(now time.Duration) {
	for len(t.queue) > 0 && now-t.queue[0].ranAt > RequestIDLifetime {
		r := t.queue[0]
		if t.isStale(r) {
			t.staleBytes -= len(r.result.Data)
		} else {
			delete(t.latest, placeOf(r.id))
		}
		t.bytes -= len(r.result.Data)
		t.queue = t.queue[1:]
	}
	if len(t.queue) == 0 {
		*t = requests{}
	}
}

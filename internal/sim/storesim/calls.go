package storesim

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	// A client waits for patience, unless it has a request id: then it makes up
	// to maxTries on different members, and waits for shortPatience each time.
	patience      = 2 * time.Second
	shortPatience = 300 * time.Millisecond
	maxTries      = 4
)

// An answer is what the store said: a result, or a store.Error.
type answer struct {
	store.Result
	refusal error
}

func decode(result []byte) answer {
	res, refusal := store.DecodeResult(result)
	return answer{res, refusal}
}

// A read is a range that a member served when its store was at some revision.
type read struct {
	member   string
	revision int64
	query    *store.Range
	answer   answer
}

// write proposes a request. done, unless nil, gets nil if there was no answer.
func (w *workload) write(m *cluster.Member, req store.Request, done func(*answer)) *cluster.Command {
	return w.propose(m, req, false, done)
}

// propose is write, for a request that may be stripped of its reads.
func (w *workload) propose(m *cluster.Member, req store.Request, strip bool, done func(*answer)) *cluster.Command {
	newCommand, timeout, tries := w.NewCommand, patience, 1
	if w.oneIn(3) {
		newCommand, timeout, tries = w.NewRetriableCommand, shortPatience, maxTries
	}
	logged := req
	if strip {
		logged = store.Strip(req.(store.Op))
	}
	command := newCommand(store.Encode(logged))
	w.requests[command], w.stripped[command] = req, strip
	at := newAttempt(m, false)
	sent, epoch, known := w.World.Now(), w.epoch, w.revision

	var answered func([]byte, error)
	answered = func(result []byte, err error) {
		if tries--; errors.Is(err, replica.ErrOutcomeUnknown) && tries > 0 {
			next := w.anyMember()
			at = newAttempt(next, true)
			next.Propose(command, timeout, answered)
			return
		}
		var a *answer
		if err == nil {
			a = new(decode(result))
			if w.isOutline(command, *a) {
				a.refusal = nil
				w.completeLater(at, command, result)
			}
			w.learn(a, known)
			w.ageLeases(sent, epoch)
		}
		if done != nil {
			done(a)
		}
	}
	m.Propose(command, timeout, answered)
	return command
}

// readFresh is a linearizable read. Its done is like that of write.
func (w *workload) readFresh(m *cluster.Member, q *store.Range, done func(*answer)) {
	known := w.revision
	m.Read(patience, func(err error) {
		var a *answer
		if err == nil {
			a = w.serve(m, q)
			w.learn(a, known)
		}
		if done != nil {
			done(a)
		}
	})
}

// readLocal is a serializable read: it may be stale, but must once have been true.
func (w *workload) readLocal(m *cluster.Member, q *store.Range) {
	if m.Running() {
		w.serve(m, q)
		w.Acknowledged++
	}
}

func (w *workload) serve(m *cluster.Member, q *store.Range) *answer {
	view := serverOf(m).Peek()
	res, refusal := view.Range(q)
	w.reads = append(w.reads, read{member: m.Name, revision: view.Revision(), query: q, answer: answer{res, refusal}})
	w.World.Note(uint64(res.Revision<<8 + res.Count))
	return &answer{res, refusal}
}

// learn takes the revision from the answer to a linearizable request, which may
// not be below the one known when the request was made. That orders requests
// across keys, which the registers do not.
func (w *workload) learn(a *answer, known int64) {
	if a.refusal == nil && a.Revision < known {
		w.Violate(Linearizability, "a request was answered at revision %d, though a client knew of revision %d before it was made", a.Revision, known)
	}
	w.revision = max(w.revision, a.Revision)
}

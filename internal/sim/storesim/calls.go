package storesim

import (
	"errors"
	"strconv"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

const (
	// A client waits for callTimeout, unless it has a request id: then it makes up
	// to maxTries on different members, and waits for retryTimeout each time.
	callTimeout  = 2 * time.Second
	retryTimeout = 300 * time.Millisecond
	maxTries     = 4
)

// A client makes requests, and records all that it asks and is told. Every part of the
// workload calls through the same one.
type client struct {
	*cluster.Cluster
	finishing bool  // nothing new is to be started
	serial    int64 // of the last value, id or instant that had to be unique
	revision  int64 // the highest that it has been told of
	// mostAlarms is the store's limit, if the run has drawn one. Only then do clients raise alarms.
	mostAlarms int
	// expiryStep is the store's limit, if the run has drawn one that its leases can reach.
	expiryStep int
	// onWrite is told as a write is sent, and its result when that is acknowledged.
	onWrite func() (acknowledged func())

	requests map[*cluster.Command]store.Request
	authors  map[int64]*cluster.Command // of each revision, once the run is over
	reads    []read
	transactionSet
}

// An answer is what the store said: a result, or a store.Error.
type answer struct {
	store.Result
	refusal error
}

func decode(result []byte) answer {
	res, refusal := store.DecodeResult(result)
	return answer{res, refusal}
}

// A read is a range, or a read-only transaction, that a member served when its store was at some revision.
type read struct {
	member   string
	revision int64
	query    *store.Range
	txn      *store.Txn // if there is no query
	answer   answer
}

// write proposes a request to the replica itself, as a user of the library does. done, unless nil, gets nil if there was no answer.
func (c *client) write(m *cluster.Member, req store.Request, done func(*answer)) *cluster.Command {
	newCommand, timeout, tries := c.NewCommand, callTimeout, 1
	if c.oneIn(3) {
		newCommand, timeout, tries = c.NewRetriableCommand, retryTimeout, maxTries
	}
	command := newCommand(store.Encode(req))
	c.requests[command] = req
	acknowledged, known := c.onWrite(), c.revision

	var answered func([]byte, error)
	answered = func(result []byte, err error) {
		if tries--; errors.Is(err, replica.ErrOutcomeUnknown) && tries > 0 {
			c.anyMember().Propose(command, timeout, answered)
			return
		}
		var a *answer
		if err == nil {
			a = new(decode(result))
			c.learn(a, known)
			acknowledged()
		}
		if done != nil {
			done(a)
		}
	}
	m.Propose(command, timeout, answered)
	return command
}

// readLocal reads a member's store as a user of the library does: it may be stale, but must once have been true.
func (c *client) readLocal(m *cluster.Member, q *store.Range) {
	if m.Running() {
		view := serverOf(m).Peek()
		res, err := serverOf(m).pager.Range(view, q)
		c.record(m, view, q, res, err)
		c.Acknowledged++
	}
}

// record keeps what a member made of a range, given a view.
func (c *client) record(m *cluster.Member, view *store.View, q *store.Range, res store.Result, err error) *answer {
	return c.recordRead(m, view, read{query: q}, res, err)
}

func (c *client) recordRead(m *cluster.Member, view *store.View, r read, res store.Result, err error) *answer {
	r.member, r.revision, r.answer = m.Name, view.Revision(), answer{res, errors.Unwrap(err)}
	c.reads = append(c.reads, r)
	c.Note(uint64(res.Revision<<8 + res.Count))
	return &r.answer
}

// learn takes the revision from the answer to a linearizable request, which may
// not be below the one known when the request was made. That orders requests
// across keys, which the registers do not.
func (c *client) learn(a *answer, known int64) {
	if a.refusal == nil && a.Revision < known {
		c.Violate(Linearizability, "a request was answered at revision %d, though a client knew of revision %d before it was made", a.Revision, known)
	}
	c.revision = max(c.revision, a.Revision)
}

// anyMember prefers one that is running, as a client that can connect would.
func (c *client) anyMember() *cluster.Member {
	first := c.Rand.IntN(len(c.Members))
	for i := range c.Members {
		if m := c.Members[(first+i)%len(c.Members)]; m.Running() {
			return m
		}
	}
	return c.Members[first]
}

func (c *client) unique() int64 {
	c.serial++
	return c.serial
}

func (c *client) oneIn(n int) bool { return c.Rand.IntN(n) == 0 }

// newValue returns a value that no other put has.
func (c *client) newValue() []byte { return strconv.AppendInt([]byte("v"), c.unique(), 10) }

// ask is write for a client that stays with its member.
func (c *client) ask(m *cluster.Member, req store.Request, done func(*answer)) {
	command, known := c.NewCommand(store.Encode(req)), c.revision
	c.requests[command] = req
	m.Propose(command, callTimeout, func(result []byte, err error) {
		var a *answer
		if err == nil {
			a = new(decode(result))
			c.learn(a, known)
		}
		done(a)
	})
}

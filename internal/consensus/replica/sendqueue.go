package replica

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// Urgent bundles share a connection with heartbeats, so they are small and few.
const (
	maxUrgentBundle = 2 * apply.MaxUrgentSize
	maxUrgentWindow = 4 * maxUrgentBundle
	// maxUrgentItem allows for the lengths of a bundle's commands, and for its signature.
	maxUrgentItem = maxUrgentBundle + 4*apply.MaxBundleCommands + apply.MaxCredential + 1<<10
)

// A sendQueue holds proposals from their arrival to their answer. A member has one for
// urgent commands and one for the rest, so that neither waits for the other's limits.
type sendQueue struct {
	loop     *loop.Loop
	toLeader func(item []byte)

	urgent bool
	// These bound the unanswered proposals, one bundle, and the bundles in flight.
	calls                           int
	bytes, bundleBytes, windowBytes int64

	queued      []*Proposal // not sent yet, so sure not to have been applied
	queuedBytes int64
	sent        []*bundle // unanswered, in order
	sentCount   int
	sentBytes   int64
	lastAt      process.Time // when the last bundle was cut

	forwarding
}

type bundle struct {
	seq       uint64
	encoded   []byte
	proposals []*Proposal
	sends     int          // to the present leader
	sentAt    process.Time // the first of them
	inFlight  int64        // the queue's bytes as it was sent, its own included
	// relayed has the digest of the results that each voter has reported, if voters may lie.
	relayed map[engine.Tag][32]byte
}

func (s *proposals) makeQueues() {
	l, toLeader := s.cfg.Limits, func(item []byte) { s.batching.toLeader(s.origin(), item) }
	s.ordinary = sendQueue{loop: &s.Loop, toLeader: toLeader, calls: l.Calls, bytes: l.ProposalBytes, bundleBytes: l.BatchBytes, windowBytes: l.WindowBytes}
	s.urgent = s.ordinary
	s.urgent.urgent, s.urgent.bytes = true, l.ProposalBytes/urgentShare
	s.urgent.bundleBytes, s.urgent.windowBytes = min(l.BatchBytes, maxUrgentBundle), min(l.WindowBytes, maxUrgentWindow)
}

// add reports false if there is no room.
func (q *sendQueue) add(p *Proposal) bool {
	if len(q.queued)+q.sentCount >= q.calls || q.queuedBytes+q.sentBytes >= q.bytes {
		return false
	}
	q.queued, q.queuedBytes = append(q.queued, p), q.queuedBytes+int64(p.Size())
	return true
}

// find returns the place of the bundle that an outcome answers, or -1.
func (q *sendQueue) find(o apply.Outcome) int {
	return slices.IndexFunc(q.sent, func(b *bundle) bool { return b.seq == o.Seq && len(b.proposals) == len(o.Results) })
}

func (q *sendQueue) remove(i int) *bundle {
	b := q.sent[i]
	q.sent = slices.Delete(q.sent, i, i+1)
	q.sentCount, q.sentBytes = q.sentCount-len(b.proposals), q.sentBytes-b.size()
	return b
}

// dropAnswered forgets cancelled proposals, and stops sending a bundle that
// nobody waits for. The next bundle's floor then rules it out for good.
func (q *sendQueue) dropAnswered() {
	q.queued, q.queuedBytes = unanswered(q.queued), 0
	for _, p := range q.queued {
		q.queuedBytes += int64(p.Size())
	}
	for i := len(q.sent) - 1; i >= 0; i-- {
		if all := q.sent[i].proposals; len(all) > 0 && !slices.ContainsFunc(all, func(p *Proposal) bool { return !p.answered }) {
			q.orphan(q.remove(i))
		}
	}
}

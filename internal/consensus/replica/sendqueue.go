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
	// wouldDrop holds back a leader's own bundles, which no window paces, until it has room for them.
	wouldDrop func(urgent bool) bool

	urgent bool
	// These bound the unanswered proposals, one bundle, and the bundles in flight.
	calls, bundleCalls              int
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
	relayed map[engine.NameHash][32]byte
}

func (s *proposals) makeQueues() {
	l, toLeader := s.cfg.Limits, func(item []byte) { s.batching.toLeader(s.origin(), item) }
	s.ordinary = sendQueue{loop: &s.Loop, toLeader: toLeader, calls: l.Calls, bundleCalls: l.BundleCommands, bytes: l.ProposalBytes, bundleBytes: l.BatchBytes, windowBytes: l.WindowBytes}
	s.ordinary.wouldDrop = func(urgent bool) bool { return s.batching.wouldDrop(s.origin(), urgent) }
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

func (q *sendQueue) fitsBundle(e extent) bool {
	return e.count <= q.bundleCalls && e.bytes <= q.bundleBytes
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

// forwarding paces the bundles of one queue on their way to the leader. A bundle is in flight
// from when it is sent until this member knows that it was applied.
type forwarding struct {
	retry loop.Backoff // with the oldest bundle in flight
	// A bundle that nobody waits for any more is an orphan. It still takes up
	// the link, until it or a later one is applied.
	orphanBytes int64
	lastOrphan  uint64
}

func (b *bundle) size() int64 { return int64(len(b.encoded)) }

func (q *sendQueue) inFlight() int64 {
	bytes := q.orphanBytes
	for _, b := range q.sent {
		if b.sends > 0 {
			bytes += b.size()
		}
	}
	return bytes
}

// forwardBundles sends the bundles that this leader has not been sent, as far as
// the window has room.
func (q *sendQueue) forwardBundles(window int64) {
	bytes := q.inFlight()
	for _, b := range q.sent {
		if b.sends > 0 || bytes >= window {
			continue
		}
		if q.wouldDrop(q.urgent) {
			break
		}
		if bytes == 0 {
			q.loop.Renew(&q.retry)
		}
		bytes += b.size()
		b.sends, b.sentAt, b.inFlight = 1, q.loop.Now, bytes
		q.toLeader(b.encoded)
	}
	if bytes > 0 {
		q.loop.WakeAt(q.retry.Until)
	}
}

// pollResending takes the oldest quarter of the window for lost, once the wait
// has run out. The rest may well be queued behind it.
//
// One bundle can overfill the window by any amount. Orphans are forgotten by that much more,
// so that there is room afterwards: they may never be heard of, and only a later bundle can tell.
func (q *sendQueue) pollResending(window int64) {
	if q.loop.Now < q.retry.Until || q.inFlight() == 0 {
		return
	}
	share := q.windowBytes / 4
	var resent int64
	for _, b := range q.sent {
		if b.sends == 0 || resent >= share {
			break
		}
		b.sends++
		resent += b.size()
		q.toLeader(b.encoded)
	}
	forgotten := min(q.orphanBytes, share+max(q.orphanBytes-window, 0))
	q.orphanBytes -= forgotten
	q.loop.BackOff(&q.retry, max(resent, forgotten))
}

// noteArrival follows the applying of a bundle, which is nil for an orphan.
func (q *sendQueue) noteArrival(seq uint64, b *bundle) {
	if seq >= q.lastOrphan {
		q.orphanBytes = 0
	}
	if b != nil && b.sends == 1 {
		q.loop.AllowFor(&q.retry, q.loop.Now.Sub(b.sentAt), b.size())
	}
	// One that has overtaken the oldest is no reason to wait longer for that.
	if len(q.sent) == 0 || seq < q.sent[0].seq {
		q.loop.Renew(&q.retry)
	}
}

func (q *sendQueue) orphan(b *bundle) {
	if b.sends > 0 {
		q.orphanBytes, q.lastOrphan = q.orphanBytes+b.size(), max(q.lastOrphan, b.seq)
	}
}

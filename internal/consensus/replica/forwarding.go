package replica

import "github.com/synod/synod/internal/consensus/replica/loop"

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
func (q *sendQueue) pollResending() {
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
	forgotten := min(q.orphanBytes, share)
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

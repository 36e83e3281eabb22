package replica

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Read is answered once this member has applied every write that was
// acknowledged, on any member, before the Read arrived.
type Read struct{ Call }

// Abandoned implements Request.
func (*Read) Abandoned(cause error) error { return cause }

// reads shares one barrier among all the reads that arrived before it was asked
// for. Those that arrive later wait for the next.
type reads struct {
	queued []*Read
	asked  []*Read
	// id names the barrier of asked. It starts at random, so that an answer to
	// an earlier boot cannot pass for one to this.
	id         uint64
	askAgainAt process.Time
	// firstBundle, if set, stands in for the barrier: any of this member's bundles
	// from that one on was made after the reads arrived, so follows all that they
	// must see.
	firstBundle uint64
	confirmed   []confirmedRead // waiting for their slots to be applied
}

type confirmedRead struct {
	*Read
	slot engine.Slot
}

func (r *Replica) read(request *Read) {
	if refusal := r.quarantine.refusal(); refusal != nil {
		r.answer(request, refusal)
	} else if q := &r.reads; len(q.queued)+len(q.asked)+len(q.confirmed) < r.cfg.Limits.Calls {
		q.queued = append(q.queued, request)
	} else {
		r.answer(request, ErrBusy)
	}
}

func (r *Replica) pollReads() {
	q := &r.reads
	if r.status.Leader == 0 || len(q.queued)+len(q.asked) == 0 || len(q.asked) > 0 && !r.Due(q.askAgainAt) {
		return
	}
	q.asked = append(q.asked, q.queued...)
	q.queued = slices.Delete(q.queued, 0, len(q.queued))
	q.id, q.firstBundle = q.id+1, 0
	q.askAgainAt = r.Now.Add(2 * r.cfg.ElectionTimeout)
	r.WakeAt(q.askAgainAt)
	r.engine.Barrier(r.Now, q.id)
}

func (r *Replica) takeBarriers(barriers []engine.Barrier) {
	q := &r.reads
	for _, b := range barriers {
		switch {
		case b.ID != q.id:
		case b.Ordered:
			q.firstBundle, q.askAgainAt = r.proposals.lastSeq+1, process.Never
			r.WakeAt(r.Now)
		default:
			r.confirmReads(b.Slot)
			if len(q.queued) > 0 {
				r.WakeAt(r.Now)
			}
		}
	}
}

// readsLackBundle reports whether reads wait for a bundle, and none is on its way.
func (r *Replica) readsLackBundle() bool {
	first, sent := r.reads.firstBundle, r.proposals.ordinary.sent
	return first != 0 && (len(sent) == 0 || sent[len(sent)-1].seq < first)
}

func (r *Replica) bundleApplied(seq uint64) {
	if q := &r.reads; q.firstBundle != 0 && seq >= q.firstBundle {
		q.firstBundle = 0
		r.confirmReads(r.applying.applied)
	}
}

func (r *Replica) confirmReads(slot engine.Slot) {
	q := &r.reads
	for _, request := range q.asked {
		q.confirmed = append(q.confirmed, confirmedRead{request, slot})
	}
	q.asked = slices.Delete(q.asked, 0, len(q.asked))
	r.releaseReads()
}

func (r *Replica) releaseReads() {
	q := &r.reads
	ready := 0
	for ready < len(q.confirmed) && q.confirmed[ready].slot <= r.applying.applied {
		r.answer(q.confirmed[ready].Read, r.quarantine.cause())
		ready++
	}
	q.confirmed = slices.Delete(q.confirmed, 0, ready)
}

func (q *reads) dropAnswered() {
	q.queued, q.asked, q.confirmed = unanswered(q.queued), unanswered(q.asked), unanswered(q.confirmed)
}

package replica

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Read is answered once this member has applied every write that was
// acknowledged, on any member, before the Read arrived.
type Read struct{ Call }

// reads shares one barrier among all the reads that arrived before it was asked
// for. Those that arrive later wait for the next.
type reads struct {
	*core
	quarantine *quarantine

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

func (q *reads) add(request *Read) {
	if refusal := q.quarantine.refusal(); refusal != nil {
		q.answer(request, refusal)
	} else if len(q.queued)+len(q.asked)+len(q.confirmed) < q.cfg.Limits.Calls {
		q.queued = append(q.queued, request)
	} else {
		q.answer(request, ErrBusy)
	}
}

func (q *reads) poll() {
	if q.status.Leader == 0 || len(q.queued)+len(q.asked) == 0 || len(q.asked) > 0 && !q.Due(q.askAgainAt) {
		return
	}
	q.asked = append(q.asked, q.queued...)
	q.queued = slices.Delete(q.queued, 0, len(q.queued))
	q.id, q.firstBundle = q.id+1, 0
	q.askAgainAt = q.Now.Add(2 * q.cfg.ElectionTimeout)
	q.WakeAt(q.askAgainAt)
	q.engine.Barrier(q.Now, q.id)
}

// takeBarriers is also given the number that this member's next bundle will have.
func (q *reads) takeBarriers(barriers []engine.Barrier, nextBundle uint64) {
	for _, b := range barriers {
		switch {
		case b.ID != q.id:
		case b.Ordered:
			q.firstBundle, q.askAgainAt = nextBundle, process.Never
			q.WakeAt(q.Now)
		default:
			q.confirm(b.Slot)
			if len(q.queued) > 0 {
				q.WakeAt(q.Now)
			}
		}
	}
}

// lackBundle reports whether reads wait for a bundle, and none is on its way.
func (q *reads) lackBundle(sent []*bundle) bool {
	return q.firstBundle != 0 && (len(sent) == 0 || sent[len(sent)-1].seq < q.firstBundle)
}

func (q *reads) bundleApplied(seq uint64) {
	if q.firstBundle != 0 && seq >= q.firstBundle {
		q.firstBundle = 0
		q.confirm(q.applied.Slot)
	}
}

func (q *reads) confirm(slot engine.Slot) {
	for _, request := range q.asked {
		q.confirmed = append(q.confirmed, confirmedRead{request, slot})
	}
	q.asked = slices.Delete(q.asked, 0, len(q.asked))
	q.release()
}

func (q *reads) release() {
	ready := 0
	for ready < len(q.confirmed) && q.confirmed[ready].slot <= q.applied.Slot {
		q.answer(q.confirmed[ready].Read, q.quarantine.cause())
		ready++
	}
	q.confirmed = slices.Delete(q.confirmed, 0, ready)
}

func (q *reads) cancelAll(cause error) {
	cancel(q.core, cause, slices.Concat(q.queued, q.asked)...)
	for _, read := range q.confirmed {
		cancel(q.core, cause, read.Read)
	}
}

func (q *reads) dropAnswered() {
	q.queued, q.asked, q.confirmed = unanswered(q.queued), unanswered(q.asked), unanswered(q.confirmed)
}

package replica

import "github.com/synod/synod/internal/consensus/replica/apply"

// Holdings is what a member keeps in memory for work in progress. [Limits] bounds it.
type Holdings struct {
	// These wait for their answers.
	Proposals, UrgentProposals, LargeProposals, Reads Pile
	// Pipelined is the proposals that wait for earlier ones of their pipelines.
	Pipelined Pile
	// Waiting is the bundles that wait at the leader for a batch.
	Waiting, UrgentWaiting Pile
	// Cached is the durable batches.
	Cached Pile
	apply.Remembered
}

// A Pile is some items in memory.
type Pile struct {
	Count          int
	Bytes, Largest int64
}

func (p *Pile) add(bytes int) {
	p.Count, p.Bytes, p.Largest = p.Count+1, p.Bytes+int64(bytes), max(p.Largest, int64(bytes))
}

// Holdings goes through the items themselves, and trusts none of the sums by which the limits
// are enforced. It reads what belongs to the state's lane, so it is for the simulator alone.
func (r *Replica) Holdings() (h Holdings) {
	h.Proposals, h.UrgentProposals = r.proposals.ordinary.pile(), r.proposals.urgent.pile()
	for _, p := range r.proposals.splitter.waiting {
		h.LargeProposals.add(p.Size())
	}
	for _, line := range r.proposals.sequencer.active {
		for _, p := range line.waiting {
			h.Pipelined.add(p.Size())
		}
	}
	h.Reads.Count = len(r.reads.queued) + len(r.reads.asked) + len(r.reads.confirmed)
	h.Waiting, h.UrgentWaiting = r.batching.ordinary.pile(), r.batching.urgent.pile()
	if r.phase == running {
		r.log.EachCached(func(batch []byte) { h.Cached.add(len(batch)) })
		h.Remembered = r.applier.state.Remembered()
	}
	return h
}

func (q *sendQueue) pile() (p Pile) {
	for _, each := range q.queued {
		p.add(each.Size())
	}
	for _, b := range q.sent {
		for _, each := range b.proposals {
			p.add(each.Size())
		}
	}
	return p
}

func (l *backlog) pile() (p Pile) {
	for _, item := range l.items {
		p.add(len(item))
	}
	return p
}

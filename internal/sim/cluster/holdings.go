package cluster

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
)

// restLimit is how long a healed cluster that nobody calls may take to let go of its work.
const restLimit = 20 * time.Second

// checkHoldings holds each of a member's queues to its stated limit. A queue that has any room
// takes one more item, of whatever size.
func (c *Cluster) checkHoldings(m *Member) {
	h, l := m.replica.Holdings(), c.Limits
	within := func(what string, bytes, most int64) {
		if bytes > most {
			c.Violate(Bounded, "%s holds %d %s, and its limit is %d", m.Name, bytes, what, most)
		}
	}
	within("proposals", int64(h.Proposals.Count), int64(l.Calls))
	within("urgent proposals", int64(h.UrgentProposals.Count), int64(l.Calls))
	within("pipelined proposals", int64(h.Pipelined.Count), int64(l.Calls))
	within("reads", int64(h.Reads.Count), int64(l.Calls))
	within("bytes of proposals", h.Proposals.Bytes, l.ProposalBytes+h.Proposals.Largest)
	within("bytes of urgent proposals", h.UrgentProposals.Bytes, l.ProposalBytes/4+h.UrgentProposals.Largest)
	within("bytes of large proposals", h.LargeProposals.Bytes, 4*l.ProposalBytes+h.LargeProposals.Largest)
	within("bytes of pipelined proposals", h.Pipelined.Bytes, l.ProposalBytes+h.Pipelined.Largest)
	within("bytes of durable batches", h.Cached.Bytes, l.CacheBytes)
	within("bytes of one session's results", int64(h.SessionBytes), int64(l.Tables.SessionBytes))
	within("request ids", int64(h.Requests), int64(l.Tables.Requests))
	within("bytes of results for request ids", int64(h.RequestBytes), int64(l.Tables.RequestBytes))
	room, items, senders := l.ProposalBytes, int64(l.WaitingItems), int64(1)
	if c.Kind.Byzantine { // each has a share of its own
		room, items, senders = l.WindowBytes, int64(l.BatchItems/2), int64(len(c.Members))
	}
	within("waiting bundles", int64(h.Waiting.Count), senders*items)
	within("waiting urgent bundles", int64(h.UrgentWaiting.Count), senders*items)
	within("bytes of waiting bundles", h.Waiting.Bytes, senders*(room+h.Waiting.Largest))
	within("bytes of waiting urgent bundles", h.UrgentWaiting.Bytes, senders*(room/4+h.UrgentWaiting.Largest))
}

// DemandRest requires each member of a healed cluster, whose clients have stopped, to come to hold
// nothing but its cache and the results of its last bundle. Only a later bundle releases results, so
// a member that has more is given a write.
func (c *Cluster) DemandRest() {
	for _, m := range c.Listed() {
		var h replica.Holdings
		rests := func() bool {
			h = m.replica.Holdings()
			if h.OwnOutcomes > 1 && len(m.calls) == 0 {
				m.Propose(c.NewProbe(), time.Second, func([]byte, error) {})
			}
			queues := []replica.Pile{h.Proposals, h.UrgentProposals, h.LargeProposals, h.Pipelined, h.Reads, h.Waiting, h.UrgentWaiting}
			return h.OwnOutcomes <= 1 && !slices.ContainsFunc(queues, func(p replica.Pile) bool { return p.Count > 0 })
		}
		if c.Violation == nil && !m.Traitor && !c.Poll(restLimit, 20*time.Millisecond, rests) {
			c.Violate(Bounded, "%v after the last call, %s still holds %+v", restLimit, m.Name, h)
		}
	}
}

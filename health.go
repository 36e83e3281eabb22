package synod

import (
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

// PeerStatus is what one member has found out about another. It asks every two
// election timeouts, and gives a peer up after three tries.
type PeerStatus struct {
	Name string
	// Answers says that the peer has answered lately. The rest is from its last answer.
	Answers bool
	// Stalled says that its disk has hung.
	Stalled bool
	// Differs says that its state machine has given other results than this member's, for the same commands.
	// That lasts until it resyncs, or this member restarts. See [Status.Diverged].
	Differs bool
	// Term is the peer's own [Status.Term].
	Term uint64
	// Lag is how many decided slots it had yet to apply.
	Lag       uint64
	RoundTrip time.Duration
	// Skew is how far its wall clock is ahead of this member's, to within SkewBound,
	// which is zero while that is not known. Nothing in the cluster depends on it.
	Skew, SkewBound time.Duration
	// Release is zero until the peer has been heard from.
	Release Release
}

func peerStatuses(h *health.Report) []PeerStatus {
	return lists.Map(h.Peers, func(p health.PeerReport) PeerStatus {
		return PeerStatus{
			Name: p.Name, Answers: p.Answers, Stalled: p.Stalled, Differs: p.Differs, Term: p.Epoch, Lag: uint64(p.Lag),
			RoundTrip: p.RoundTrip, Skew: p.Skew, SkewBound: p.SkewBound, Release: releaseOf(p.Release),
		}
	})
}

func releaseOf(r upgrade.Release) Release {
	return Release{Build: r.Build, MaxClusterVersion: int(r.Speaks), HoldsVersion: r.Holds}
}

// Metrics are what a member has counted since it started.
type Metrics struct {
	// LeaderChanges counts the times that it has learnt of a leader.
	LeaderChanges uint64
	// Syncs has how long each write to its journal took, with the sync.
	Syncs Histogram
	// Peers is sorted by name.
	Peers []PeerMetrics
}

// PeerMetrics are those that concern one other member.
type PeerMetrics struct {
	Name       string
	RoundTrips Histogram
	// These count the messages to and from its present address.
	SentBytes, ReceivedBytes uint64
	// SendFailures counts the messages for it that were dropped, as when it cannot be reached.
	SendFailures uint64
}

// A Histogram counts durations.
type Histogram struct {
	Count uint64
	Sum   time.Duration
	// Buckets says, for each of several bounds, how many were within it.
	Buckets map[time.Duration]uint64
}

// Metrics returns the member's counts. They may be two election timeouts old.
func (n *Node) Metrics() Metrics {
	latest := n.board.latest.Load()
	h := latest.health
	if h == nil {
		h = new(health.Report)
	}
	m := Metrics{LeaderChanges: latest.leaderChanges, Syncs: cumulative(h.Syncs)}
	for _, p := range h.Peers {
		member, _ := lists.Find(latest.Members, func(each Member) bool { return each.Name == p.Name })
		traffic := n.runner.Traffic(process.Address(member.Addr))
		m.Peers = append(m.Peers, PeerMetrics{
			Name: p.Name, RoundTrips: cumulative(p.RoundTrips), SentBytes: traffic.Sent, ReceivedBytes: traffic.Received, SendFailures: traffic.Failures,
		})
	}
	return m
}

func cumulative(h health.Histogram) Histogram {
	buckets := make(map[time.Duration]uint64, len(h.Buckets))
	var within uint64
	for i, count := range h.Buckets {
		within += count
		buckets[health.HistogramBound(i)] = within
	}
	return Histogram{Count: h.Count, Sum: h.Sum, Buckets: buckets}
}

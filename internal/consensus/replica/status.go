package replica

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/health"
)

// Status is what a member knows of its cluster. A new one is output whenever it
// changes, and neither it nor its slices are changed afterwards.
type Status struct {
	Summary
	// Members is the applied membership, sorted by name.
	Members []MemberStatus
	// WaitingFor names the founders that have not shown up.
	WaitingFor []string
	Suspects   []byzantine.Suspect
}

// Summary is the part of a Status that changes often.
type Summary struct {
	// Recovered says that the machine holds all that the directory did.
	Recovered bool
	// Ready says that the member has a session, and knows a leader.
	Ready bool
	// Listing rises whenever Members may have changed.
	Listing uint64
	// Faults rises whenever Suspects has.
	Faults uint64
	// Diverged says that one of its snapshots has differed from an honest voter's, or its results from most voters'.
	Diverged bool
	// Quarantine, unless nil, matches ErrQuarantined and says why.
	Quarantine error
	// Health is replaced a few times a second, and never changed. It is nil until
	// the member has a cluster.
	Health *health.Report

	// Version is the cluster's, as far as this member has applied; zero until it has a cluster.
	Version       version.Number
	ClusterID     uint64
	Incarnation   engine.NodeID
	Leader        Peer // zero while none is known
	LeaderID      uint64
	LeaderChanges uint64 // since the member started
	Epoch         uint64
	Decided       engine.Slot
	Applied       engine.Slot
	SnapshotSlot  engine.Slot
}

// MemberStatus describes one member.
type MemberStatus struct {
	Peer
	ID uint64
	// Started is false until a node has taken the place.
	Started bool
	// ClientAddrs is empty until the member has run.
	ClientAddrs []string
	Voter       bool
	Candidate   bool
}

func (r *Replica) idOf(m engine.Member) uint64 {
	return datadir.MemberID(r.identity.Cluster, cmp.Or(m.Alias, m.Name))
}

func (r *Replica) publishStatus() {
	next := Status{Summary: r.Summary(), Members: r.published.Members, Suspects: r.published.Suspects, WaitingFor: r.bootstrap.missing()}
	if next.Summary == r.published.Summary && slices.Equal(next.WaitingFor, r.published.WaitingFor) {
		return
	}
	if next.Listing != r.published.Listing {
		next.Members = r.listMembers()
	}
	if next.Faults != r.published.Faults {
		next.Suspects = r.suspects.List()
	}
	if next.Leader != r.published.Leader {
		if next.Leader.Name == "" {
			r.Out.Log(slog.LevelInfo, "lost the leader", "term", next.Epoch)
		} else {
			next.LeaderChanges++
			r.Out.Log(slog.LevelInfo, "new leader", "leader", next.Leader.Name, "term", next.Epoch)
		}
	}
	r.published = next
	r.Out.Output(new(next))
}

// Summary is for a world that has to know it before the next Status.
func (r *Replica) Summary() Summary {
	s := Summary{
		Recovered:     r.published.Recovered || r.phase == blank && r.bootstrap.giveUpAt == 0 || r.phase == running && r.applied.isRecovered(),
		Listing:       r.applied.listing,
		Faults:        r.suspects.Faults(),
		Diverged:      r.quarantine.diverged,
		Quarantine:    r.quarantine.cause(),
		Health:        r.health.Report(),
		LeaderChanges: r.published.LeaderChanges,
		Version:       r.applied.Version,
		ClusterID:     r.identity.Cluster,
		Incarnation:   r.identity.ID,
		Epoch:         r.status.Epoch,
		Decided:       r.status.Decided,
		Applied:       r.applied.Slot,
		SnapshotSlot:  r.snapshots.files.Newest.Slot,
	}
	leader, ok := r.status.Membership.Find(r.status.Leader)
	if !ok {
		leader, ok = r.applied.Membership.Find(r.status.Leader) // it is on its way out
	}
	s.Leader, s.Ready = Peer{Name: leader.Name, Addr: leader.Addr}, ok && r.proposals.session != 0
	if s.LeaderID = r.published.LeaderID; s.Leader != r.published.Leader {
		s.LeaderID = r.idOf(leader)
	}
	return s
}

// listMembers gives each name once, though two incarnations may share it. While
// they do, the member cannot be counted on in a quorum, and is not called a voter.
func (r *Replica) listMembers() []MemberStatus {
	a := &r.applied
	var members []MemberStatus
	for m := range a.Membership.All() {
		if first, _ := a.Membership.Named(m.Name); first != m {
			members[slices.IndexFunc(members, func(s MemberStatus) bool { return s.Name == m.Name })].Voter = false
			continue
		}
		status := MemberStatus{
			Peer: Peer{Name: m.Name, Addr: m.Addr}, ID: r.idOf(m), Started: m.ID != 0,
			Voter: a.Membership.IsVoter(m.ID), Candidate: m.AutoPromote,
		}
		for _, s := range a.sessions {
			if s.Of(m.ID) {
				status.ClientAddrs = s.ClientAddrs
			}
		}
		members = append(members, status)
	}
	slices.SortFunc(members, func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

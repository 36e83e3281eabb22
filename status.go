package synod

import (
	"context"
)

// A Member is one member of a cluster.
type Member struct {
	// ID stays the same for as long as the member and the cluster do.
	ID uint64
	// Name is the address, for a member that was added by that alone, until it starts.
	Name string
	Addr string
	// ClientAddrs are those of its [Config], once it has run.
	ClientAddrs []string
	// Voter is false for a learner.
	Voter bool
	// Candidate marks a learner that will vote once it has caught up.
	Candidate bool
	// Started is false for a member that has been added, and has never shown up.
	Started bool
}

// Status is one member's view of its cluster, which may be out of date. Its
// slices are shared, and must not be changed.
type Status struct {
	Self Member
	// Leader is the zero Member while none is known, and once the node has stopped.
	Leader Member
	// ClusterID is zero until the cluster has formed.
	ClusterID uint64
	Engine    string
	// ClusterVersion says which of Synod's own formats the cluster uses, as of Applied.
	// It is zero until the cluster has formed, and never falls while the node runs.
	ClusterVersion int
	// Release is what this member runs.
	Release Release
	// Term rises when the leader may have changed.
	Term uint64
	// Decided is the highest slot known to be final, Applied the highest that
	// this member's machine holds, and SnapshotSlot that of its newest snapshot.
	Decided, Applied, SnapshotSlot uint64
	// Members is sorted by name.
	Members []Member
	// WaitingFor names the initial members that have not shown up.
	WaitingFor []string
	// Observer says that Self is not among the Members, but follows them.
	Observer bool
	Suspects []Suspect
	// Diverged says that this member's results have differed from those of most voters, or under
	// "pbft" its snapshot from an honest voter's. Its state is corrupt, or its machine is at fault,
	// and it is in quarantine.
	Diverged bool
	// Conflicts names the nodes whose decided history conflicts with this one's, because a
	// voter has run on an old copy of its directory. The side with no quorum is in quarantine,
	// and may alone hold some acknowledged commands: see [Recover].
	Conflicts []string
	// Tolerates is how many more voters may fail before the cluster stops, counting
	// those that answer this member. Below zero, too few of them do.
	Tolerates int
	// Peers says how each other member is doing, and is sorted by name.
	Peers []PeerStatus
}

// A Suspect is a peer that a "pbft" node has caught at something since it started.
type Suspect struct {
	Name string
	// Forged counts its messages that no honest node sends, such as a vote with
	// a bad signature.
	Forged uint64
	// OutOfWindow counts those for a slot too far ahead. An honest peer sends
	// these too, to a node that lags.
	OutOfWindow uint64
	// Equivocation, unless empty, gives two statements that it signed and that
	// contradict each other. It is compromised, or runs twice, or on an old copy
	// of its data.
	Equivocation string
}

// A Release describes the Synod that a member runs.
type Release struct {
	// Build is its version. It is empty for the first release, which does not tell.
	Build string
	// MaxClusterVersion is the greatest that it speaks.
	MaxClusterVersion int
	// HoldsVersion is the member's [Config.HoldVersion].
	HoldsVersion bool
}

// IsLeader reports whether the member believes that it leads. Another may have
// taken over already, so this is a hint and not a lock.
func (s Status) IsLeader() bool { return s.Leader.Name != "" && s.Leader.Name == s.Self.Name }

// Status returns the member's present view. It is cheap.
func (n *Node) Status() Status { return n.board.latest.Load().Status }

// Serving returns a context that ends when the member is put in quarantine, because its
// state is known to be unsound. The cause matches [ErrQuarantined], and names the way out.
// Such a member still votes, but its reads and proposals fail, and it gives no peer a
// snapshot. It is cheap, and should be called anew for each piece of work.
func (n *Node) Serving() context.Context { return n.board.latest.Load().serving }

// Ready waits until the member knows a leader and can take proposals.
func (n *Node) Ready(ctx context.Context) error {
	return n.await(ctx, func(s *posted) bool { return s.ready })
}

// WaitApplied waits until this member has applied the given slot, and returns
// the slot that it has reached.
func (n *Node) WaitApplied(ctx context.Context, slot uint64) (applied uint64, err error) {
	err = n.await(ctx, func(s *posted) bool { return s.Applied >= slot })
	return n.board.latest.Load().Applied, err
}

// Leadership returns a channel that gives the present status, and then one for
// each change of leader or term. A slow reader skips to the newest. The channel
// is closed when ctx ends; or when the node stops, after a status with no leader.
func (n *Node) Leadership(ctx context.Context) <-chan Status {
	updates := make(chan Status, 1)
	last := n.Status()
	updates <- last
	refresh := func() {
		if s := n.Status(); !sameLeadership(s, last) {
			select {
			case <-updates: // unread, and now out of date
			default:
			}
			last = s
			updates <- s
		}
	}
	go func() {
		defer close(updates)
		for {
			changed := n.board.leaderChanged.next()
			refresh()
			if n.wait(ctx, changed) != nil {
				refresh()
				return
			}
		}
	}()
	return updates
}

func sameLeadership(a, b Status) bool { return a.Leader.Name == b.Leader.Name && a.Term == b.Term }

func (n *Node) await(ctx context.Context, holds func(*posted) bool) error {
	for {
		changed := n.board.changed.next()
		if holds(n.board.latest.Load()) {
			return nil
		}
		if err := n.wait(ctx, changed); err != nil {
			return err
		}
	}
}

func (n *Node) wait(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-n.halted:
		return n.stopped()
	}
}

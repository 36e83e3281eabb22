package leader

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// State is what a node knows only while it leads, whichever the protocol.
type State[P Tracked] struct {
	Peers       []P // every other member, learners included
	HeartbeatAt process.Time
	Reads       ReadRounds

	cfg *engine.Config
	// recent and settled are what was decided as of the last heartbeat and the one
	// before. A peer that has the latter is keeping up.
	recent, settled engine.Slot
	transfer        *transfer
}

// New returns the state of a node that has just been elected. It has no peers until Track.
func New[P Tracked](now process.Time, cfg *engine.Config, decided engine.Slot) *State[P] {
	return &State[P]{cfg: cfg, HeartbeatAt: now, recent: decided, settled: decided}
}

// Peer returns the peer with the given id, or nil.
func (s *State[P]) Peer(id engine.NodeID) (found P) {
	found, _ = lists.Find(s.Peers, func(p P) bool { return p.peer().ID == id })
	return found
}

// RoundOf returns the newest read round that a member has confirmed.
func (s *State[P]) RoundOf(id engine.NodeID) uint64 {
	if id == s.cfg.Self {
		return s.Reads.Round
	}
	return s.Peer(id).peer().Round
}

// Track makes the peers those of m. It calls fresh for each that is new.
func (s *State[P]) Track(now process.Time, m engine.Membership, fresh func() P) {
	var peers []P
	var none P
	for member := range m.All() {
		if member.ID == s.cfg.Self || member.ID == 0 {
			continue
		}
		p := s.Peer(member.ID)
		if p == none {
			p = fresh()
			*p.peer() = Peer{ID: member.ID, cfg: s.cfg, heardAt: now}
		}
		peers = append(peers, p)
	}
	s.Peers = peers
}

// StartHeartbeats reports whether to send heartbeats now, because their interval
// has passed or a read is waiting for a round. If so it takes them for sent.
func (s *State[P]) StartHeartbeats(now process.Time, decided engine.Slot) bool {
	beat := now >= s.HeartbeatAt
	if beat {
		s.HeartbeatAt = now.Add(s.cfg.HeartbeatInterval)
		s.settled, s.recent = s.recent, decided
	}
	return s.Reads.start() || beat
}

// NextMembership returns the first step from the current voters to target. It
// reports false if the cluster might not stay available: each new voter must have
// caught up as a learner (thesis §4.2.1), and so must a majority.
func (s *State[P]) NextMembership(now process.Time, current []engine.Member, target engine.Membership) (engine.Membership, bool) {
	next := engine.Membership{Voters: target.Voters, Learners: target.Learners}
	if slices.Equal(next.Voters, current) {
		return next, true
	}
	next.Outgoing = current
	ready := func(id engine.NodeID) bool { return id == s.cfg.Self || s.keepingUp(now, id) }
	lags := func(v engine.Member) bool { return !engine.Includes(current, v.ID) && !ready(v.ID) }
	return next, !slices.ContainsFunc(next.Voters, lags) && engine.IsMajority(next.Voters, ready)
}

func (s *State[P]) keepingUp(now process.Time, id engine.NodeID) bool {
	return slices.ContainsFunc(s.Peers, func(each P) bool {
		p := each.peer()
		return p.ID == id && p.responsive(now) && p.Match > 0 && p.Match >= s.settled
	})
}

// ReleasePoint lowers the slot up to which the log may go. A leader keeps what its
// live peers still need, back to the previous snapshot at most. One that is fetching
// that snapshot can then go on from the log, and does not chase one after another.
func (s *State[P]) ReleasePoint(now process.Time, point, previous engine.Slot) engine.Slot {
	for _, each := range s.Peers {
		if p := each.peer(); p.responsive(now) {
			point = min(point, max(p.Match, previous))
		}
	}
	return point
}

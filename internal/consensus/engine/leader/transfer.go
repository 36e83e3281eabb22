package leader

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// transfer is a leadership transfer in progress (thesis §3.10). The leader stops
// proposing, waits until the transferee has its whole log, and invites it to
// campaign at once.
type transfer struct {
	transferee engine.NodeID
	inviteAt   process.Time
	deadline   process.Time
}

// Transferring reports whether a leadership transfer is in progress.
func (s *State[P]) Transferring() bool { return s.transfer != nil }

// Transfer begins a leadership transfer to one of the voters, or to the best of
// them if to is zero. It reports whether such a transfer is in progress.
func (s *State[P]) Transfer(now process.Time, voters []engine.Member, to engine.NodeID) bool {
	if s.transfer != nil {
		return to == 0 || to == s.transfer.transferee
	}
	if id := s.Transferee(now, voters, to); id != 0 {
		s.transfer = &transfer{transferee: id, inviteAt: now, deadline: now.Add(s.cfg.ElectionTimeout)}
	}
	return s.transfer != nil
}

// Transferee returns the responsive voter with the most of the log, or zero. If
// only is set, it considers no other.
func (s *State[P]) Transferee(now process.Time, voters []engine.Member, only engine.NodeID) (best engine.NodeID) {
	var most engine.Slot
	for _, each := range s.Peers {
		p := each.peer()
		eligible := (only == 0 || p.ID == only) && engine.Includes(voters, p.ID) && p.responsive(now)
		if eligible && (best == 0 || p.Match > most) {
			best, most = p.ID, p.Match
		}
	}
	return best
}

// PollTransfer moves a transfer on, and begins one if the leader's disk has stalled.
// last is the end of the leader's log. It returns the node to invite now, if any, or
// says that the leader should step down.
func (s *State[P]) PollTransfer(now process.Time, voters []engine.Member, last engine.Slot, stalled bool) (invite engine.NodeID, stepDown bool) {
	if s.transfer != nil && now >= s.transfer.deadline {
		s.transfer = nil
		if stalled {
			// What the transferee lacks may be on the hung disk. An election needs none of it.
			return 0, true
		}
	}
	if stalled {
		s.Transfer(now, voters, 0)
	}
	t := s.transfer
	if t == nil || now < t.inviteAt {
		return 0, false
	}
	var none P
	if p := s.Peer(t.transferee); p == none || p.peer().Match < last {
		return 0, false
	}
	t.inviteAt = now.Add(s.cfg.HeartbeatInterval)
	return t.transferee, false
}

package leader

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// MaxFalseStarts is how often a peer may start, and get nowhere, before the leader
// stops counting on it.
const MaxFalseStarts = 4

// A Peer is a leader's knowledge of one other member. An engine embeds it in a type
// that adds how the log is being sent.
type Peer struct {
	ID engine.NodeID
	// Match is the slot up to which the peer durably holds what this leader does.
	Match engine.Slot
	// Round is the newest read round that it has confirmed.
	Round uint64

	cfg      *engine.Config
	heardAt  process.Time // last message, or when the leader began to listen
	answered bool         // there has been a message in this epoch
	stalled  bool         // it last said that its disk has hung
	// falseStarts is how often it has started while the leader was waiting for it,
	// since it last made progress.
	falseStarts int
	nudgeAt     process.Time // when to suspect that a message to it, or its reply, is lost
}

// Tracked is a pointer to a type that embeds Peer.
type Tracked interface {
	comparable
	peer() *Peer
}

func (p *Peer) peer() *Peer { return p }

// Heard notes a message from the peer in the leader's own epoch.
func (p *Peer) Heard(now process.Time) { p.heardAt, p.answered = now, true }

// Replied notes a reply to a heartbeat. falseStart says that it is the first since
// the peer started, and that the leader is waiting for the peer.
func (p *Peer) Replied(round uint64, stalled, falseStart bool) {
	p.Round, p.stalled = max(p.Round, round), stalled
	if falseStart {
		p.falseStarts++
	}
}

// Acknowledged notes that the peer holds the slots up to match.
func (p *Peer) Acknowledged(now process.Time, match engine.Slot) {
	if match > p.Match {
		p.Match, p.falseStarts = match, 0
		p.DelayNudge(now)
	}
}

// NudgeDue reports whether the peer is behind last and has made no progress lately,
// as when a message has been lost.
func (p *Peer) NudgeDue(now process.Time, last engine.Slot) bool {
	return p.Match < last && now >= p.nudgeAt
}

// DelayNudge gives the peer a heartbeat interval in which to make progress.
func (p *Peer) DelayNudge(now process.Time) { p.nudgeAt = now.Add(p.cfg.HeartbeatInterval) }

// cannotWrite reports whether the peer's disk has hung, or keeps failing and has it
// restarted each time. It may answer heartbeats all the same.
func (p *Peer) cannotWrite() bool { return p.stalled || p.falseStarts >= MaxFalseStarts }

// Alive reports whether the leader may still count on the peer. It gives the
// benefit of the doubt, as the price of a wrong "no" is an election.
func (p *Peer) Alive(now process.Time) bool {
	return !p.cannotWrite() && now.Sub(p.heardAt) < 2*p.cfg.ElectionTimeout
}

// responsive reports whether the peer has lately shown that it works.
func (p *Peer) responsive(now process.Time) bool {
	return p.answered && !p.cannotWrite() && now.Sub(p.heardAt) < p.cfg.ElectionTimeout
}

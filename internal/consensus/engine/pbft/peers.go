package pbft

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// MaxObservers bounds the other nodes that one voter serves.
const MaxObservers = 64

// A peer is all that is kept about another node. It is known by its name's tag,
// as it is the key that votes, whichever incarnation holds it.
type peer struct {
	id    engine.NodeID
	name  string
	votes bool
	place message.Voter

	status  message.Status // its own word, and no more
	heard   bool
	heardAt process.Time

	// What it is owed, and how much more it may be sent before renewAt.
	wants     engine.Slot
	allowance int64
	renewAt   process.Time
	// When its next status is answered, and how long to wait for progress before
	// that is with what it lacks.
	answerAt, waitingSince process.Time
	wait                   time.Duration
	// shunnedUntil is set when it fails to send decisions that it should have.
	shunnedUntil process.Time

	// Its latest word in each matter.
	checkpoints [2]ballot
	complaint   complaint
	change      *message.ViewChange
	application application
	equivocated bool
}

// peer returns the sender of a packet, or nil if there is no room for it.
func (p *PBFT) peer(id engine.NodeID) *peer {
	sameName := func(other *peer) bool { return other.id.Tag() == id.Tag() }
	if id.Tag() == p.cfg.Self.Tag() {
		return nil
	}
	if i := slices.IndexFunc(p.voters, sameName); i >= 0 {
		return p.voters[i]
	}
	if i := slices.IndexFunc(p.observers, sameName); i >= 0 {
		p.observers[i].id = id
		return p.observers[i]
	}
	if p.observers = slices.DeleteFunc(p.observers, func(o *peer) bool { return !p.isPresent(o) }); len(p.observers) == MaxObservers {
		return nil
	}
	p.observers = append(p.observers, &peer{id: id, heard: true, heardAt: p.now})
	return p.observers[len(p.observers)-1]
}

func (p *PBFT) isSelf(v *peer) bool { return v.id.Tag() == p.cfg.Self.Tag() }

func (p *PBFT) isPresent(v *peer) bool { return v.heard && p.now.Sub(v.heardAt) < p.silence() }

// Gone implements engine.Engine. The voter is absent until its next status, so a
// primary is complained of at once.
func (p *PBFT) Gone(_ process.Time, id engine.NodeID) {
	for _, v := range p.voters {
		if v.id.Tag() == id.Tag() && !p.isSelf(v) {
			v.heard = false
		}
	}
}

// count returns how many of the other voters have lately sent a status that
// satisfies a test.
func (p *PBFT) count(test func(*message.Status) bool) (n int) {
	for _, v := range p.voters {
		if p.isPresent(v) && test(&v.status) {
			n++
		}
	}
	return n
}

// spend reports whether a peer may be sent something that it asked for, and if
// so charges it. No peer can thus keep the disk or the network to itself.
func (p *PBFT) spend(to *peer, bytes int64) bool {
	full := max(p.cfg.WindowBytes, 64<<10)
	if p.now >= to.renewAt {
		to.allowance, to.renewAt = min(to.allowance+full, full), p.now.Add(p.cfg.HeartbeatInterval)
	}
	if to.allowance <= 0 {
		return false
	}
	to.allowance -= max(bytes, full/256)
	return true
}

func (p *PBFT) blame(v *peer, kind engine.FaultKind, detail string) {
	p.out.Faults = append(p.out.Faults, engine.Fault{By: v.id, Kind: kind, Detail: detail})
}

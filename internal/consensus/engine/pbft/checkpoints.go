package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// checkpointInterval is the distance between checkpoints (§4.3). One is stable
// when a quorum has signed it. No view change need look below it, since f+1
// honest voters have decided that far and can prove each slot.
const checkpointInterval = 16

// checkpointBox returns where a voter's checkpoint for a slot is kept. Two are
// enough: the primary gets no further ahead of the stable one.
func (v *peer) checkpointBox(slot engine.Slot) *ballot {
	return &v.checkpoints[slot/checkpointInterval%2]
}

// pollCheckpoints makes one out of turn when the primary is held up for lack of
// it. A voter that has restarted, or fetched a snapshot, has skipped some. With
// nothing being decided, all come to the same tip.
func (p *PBFT) pollCheckpoints() {
	if p.log.tip.Slot >= p.stable.Slot+2*checkpointInterval {
		p.checkpoint()
	}
}

// checkpoint votes for the log's tip.
func (p *PBFT) checkpoint() {
	at := p.log.tip
	if !p.seated || at.Slot <= p.stable.Slot {
		return
	}
	own := p.ownBallot(message.Checkpoint{Slot: at.Slot, Mark: at.Mark}.Statement())
	*p.voters[p.self].checkpointBox(at.Slot) = own
	p.broadcast(checkpointOf(own))
	p.tryToStabilise(own.Statement)
}

func checkpointOf(b ballot) message.Checkpoint {
	return message.Checkpoint{Slot: b.Slot, Mark: b.Digest, Signature: b.signature}
}

func (p *PBFT) onCheckpoint(from *peer, m message.Checkpoint) {
	if p.seated && m.Slot > p.stable.Slot {
		p.cast(from, from.checkpointBox(m.Slot), ballot{Statement: m.Statement(), signature: m.Signature})
		p.tryToStabilise(m.Statement())
	}
}

func (p *PBFT) tryToStabilise(s message.Statement) {
	if c, ok := p.certify(s, func(v *peer) *ballot { return v.checkpointBox(s.Slot) }); ok {
		p.stabilise(c)
	}
}

func (p *PBFT) onStable(from *peer, m message.Stable) {
	switch {
	case !p.seated || m.Slot <= p.stable.Slot:
	case p.certifies(m.Certificate, message.Reached, p.quorum()):
		p.stabilise(m.Certificate)
	default:
		p.blame(from, engine.Forgery, "a checkpoint with a bad certificate")
	}
}

// stabilise moves the watermarks. The node need not have decided that far.
func (p *PBFT) stabilise(c message.Certificate) {
	if c.Slot > p.stable.Slot {
		p.stable = c
		p.journal(message.Stable{Certificate: c}, nil)
		p.trimWindow()
	}
}

// resendCheckpoints helps a voter whose watermarks seem to be stuck.
func (p *PBFT) resendCheckpoints(to *peer) {
	if to.status.Stable < p.stable.Slot {
		p.out.Send(to.id, message.Encode(message.Stable{Certificate: p.stable}))
	}
	for _, own := range p.voters[p.self].checkpoints {
		if own.Slot > max(p.stable.Slot, to.status.Stable) {
			p.out.Send(to.id, message.Encode(checkpointOf(own)))
		}
	}
}

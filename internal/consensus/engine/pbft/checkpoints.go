package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// checkpointInterval is the distance between checkpoints.
const checkpointInterval = 16

// checkpoints collects the garbage of the message log (§4.3). A checkpoint is stable
// when a quorum has signed it. No view change need look below it, since f+1
// honest voters have decided that far and can prove each slot.
type checkpoints struct {
	common
	messages *messageLog
	journal  *journal

	// Two boxes are enough: the primary gets no further ahead of the stable checkpoint.
	boxes [2]votes
}

func (c *checkpoints) box(slot engine.Slot) *votes { return &c.boxes[slot/checkpointInterval%2] }

// poll takes one out of turn when the primary is held up for lack of
// it. A voter that has restarted, or fetched a snapshot, has skipped some. With
// nothing being decided, all come to the same tip.
func (c *checkpoints) poll() {
	if c.log.tip.Slot >= c.messages.stable.Slot+2*checkpointInterval {
		c.take()
	}
}

// take votes for the log's tip.
func (c *checkpoints) take() {
	at := c.log.tip
	if !c.replicas.voting || at.Slot <= c.messages.stable.Slot {
		return
	}
	own := c.certs.ownVote(message.Checkpoint{Slot: at.Slot, Digest: at.EngineState}.Statement())
	c.box(at.Slot)[c.replicas.self] = own
	c.replicas.multicast(checkpointOf(own))
	c.tryToStabilise(own.Statement)
}

func checkpointOf(v vote) message.Checkpoint {
	return message.Checkpoint{Slot: v.Slot, Digest: v.Digest, Signature: v.signature}
}

func (c *checkpoints) onCheckpoint(from *peer, m message.Checkpoint) {
	if c.replicas.voting && m.Slot > c.messages.stable.Slot {
		c.certs.cast(c.box(m.Slot), from, m.Statement(), m.Signature)
		c.tryToStabilise(m.Statement())
	}
}

func (c *checkpoints) tryToStabilise(s message.Statement) {
	if cert, ok := c.certs.certify(c.box(s.Slot), s, nil); ok {
		c.stabilise(cert)
	}
}

func (c *checkpoints) onStable(from *peer, m message.Stable) {
	switch {
	case !c.replicas.voting || m.Slot <= c.messages.stable.Slot:
	case c.certs.certifies(m.Certificate, message.Reached, c.replicas.quorum()):
		c.stabilise(m.Certificate)
	default:
		c.replicas.blame(from, engine.Forgery, "a checkpoint with a bad certificate")
	}
}

// stabilise moves the watermarks. The node need not have decided that far.
func (c *checkpoints) stabilise(cert message.Certificate) {
	if cert.Slot > c.messages.stable.Slot {
		c.messages.stable = cert
		c.journal.write(message.Stable{Certificate: cert}, nil)
		c.messages.trim()
	}
}

// resend helps a voter whose watermarks seem to be stuck.
func (c *checkpoints) resend(to *peer) {
	stable := c.messages.stable
	if to.status.Stable < stable.Slot {
		c.replicas.send(to, message.Stable{Certificate: stable})
	}
	for i := range c.boxes {
		if own := c.boxes[i][c.replicas.self]; own.Slot > max(stable.Slot, to.status.Stable) {
			c.replicas.send(to, checkpointOf(own))
		}
	}
}

package pbft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

const maxDecisionsPerPacket = 64

// catchUp is this node's search for the slots after its tip, and its answers to others'.
//
// A decision travels with a quorum's commits, so one voter's word is enough to
// ask for it, and the answer needs no trust. A voter asks when it has fallen
// behind. Any other node always has a question open, and learns in no other way.
type catchUp struct {
	common
	out        *engine.Output
	timer      *viewTimer
	batchBytes int64

	// The open question: whom it was put to, for which slot and when, and since
	// when an answer has been due.
	source           *peer
	asked            engine.Slot
	askedAt, dueFrom process.Time

	turn     int // sources are taken in rotation
	timeouts int // recent ones, each of which doubles the next
	// shunnedUntil is set for a voter that fails to send decisions that it should have.
	shunnedUntil [MaxVoters]process.Time

	// stuckAt is a tip that has been behind some voter's since stuckSince.
	stuckAt    engine.Slot
	stuckSince process.Time
	// hurry says that the last answer helped, so the next question need not wait.
	hurry bool
}

func (c *catchUp) ask() {
	behind := c.replicas.count(c.canServe) > 0
	if !behind || c.stuckAt != c.log.tip.Slot {
		c.stuckAt, c.stuckSince, c.hurry = c.log.tip.Slot, c.now, c.hurry && behind
	}
	if c.source != nil && c.answerMayCome() {
		return
	}
	c.source = nil
	if c.replicas.voting && !c.hurry && c.now.Sub(c.stuckSince) < c.grace() && !c.replicas.farAheadOf(c.log.tip.Slot) {
		return
	}
	if c.source = c.chooseSource(); c.source != nil {
		c.asked, c.askedAt, c.dueFrom = c.log.tip.Slot+1, c.now, c.now
		c.replicas.tell(c.source, message.Ask{From: c.asked})
	}
}

// grace is how long a voter waits for a slot that others have decided, before it asks.
// Where views have been timing out the slot is likely to be queued on a slow link, and
// a copy would only add to the queue.
func (c *catchUp) grace() time.Duration {
	return c.heartbeat << min(c.timer.failures+c.timer.slowness, maxDoublings/2)
}

func (c *catchUp) canServe(s *message.Status) bool {
	return s.Released <= c.log.tip.Slot && s.Decided > c.log.tip.Slot
}

// answerMayCome reports whether the open question is still worth waiting for.
func (c *catchUp) answerMayCome() bool {
	if c.asked <= c.log.tip.Slot {
		c.timeouts = max(c.timeouts-1, 0)
		return false
	}
	if !c.canServe(&c.source.status) && !c.replicas.someHonestSay(c.canServe) {
		c.dueFrom = c.now
		return c.now.Sub(c.askedAt) < c.electionTimeout
	}
	if c.now.Sub(c.dueFrom) < 2*c.heartbeat<<c.timeouts {
		return true
	}
	c.shunnedUntil[c.source.place], c.timeouts = c.now.Add(8*c.silence()), min(c.timeouts+1, maxDoublings/2)
	return false
}

// chooseSource returns the next of the most promising voters, or nil.
func (c *catchUp) chooseSource() (best *peer) {
	bestRank := 0
	for i := range c.replicas.voters {
		v := c.replicas.voters[(c.turn+1+i)%len(c.replicas.voters)]
		if rank := c.rank(v); rank > bestRank {
			best, bestRank = v, rank
		}
	}
	if best != nil {
		c.turn = int(best.place)
	}
	return best
}

func (c *catchUp) rank(v *peer) int {
	trusted := c.now >= c.shunnedUntil[v.place]
	switch {
	case !c.replicas.isPresent(v) || v.status.Released > c.log.tip.Slot:
		return 0
	case c.canServe(&v.status) && trusted && v != c.view.primary():
		return 4
	case c.canServe(&v.status) && trusted: // its links are the busiest
		return 3
	case !c.replicas.voting && trusted && v.status.Voting: // it may have more by now
		return 2
	case c.canServe(&v.status) || !c.replicas.voting:
		return 1
	}
	return 0
}

// answerAsks sends each node that is waiting for decisions some of them.
func (c *catchUp) answerAsks() {
	for _, group := range [...][]*peer{c.replicas.voters, c.replicas.observers} {
		for _, v := range group {
			if v.wants <= c.log.released() {
				v.wants = 0
			} else if v.wants <= c.log.tip.Slot {
				c.answer(v)
			}
		}
	}
}

func (c *catchUp) answer(to *peer) {
	var records []engine.WriteSeq
	var size int64
	for _, d := range c.log.from(to.wants) {
		if len(records) == 2*maxDecisionsPerPacket || size > 0 && size+d.size > c.batchBytes {
			break
		}
		records, size = append(records, d.proof, d.Write), size+d.size
	}
	if c.replicas.spend(to, size) {
		c.out.SendEager(to.id, message.Encode(message.Decisions{}), records...)
		to.wants = 0
	}
}

func (c *catchUp) onDecisions(from *peer, batches [][]byte, decide func(message.Proof, []byte)) error {
	for ; len(batches) > 0; batches = batches[2:] {
		proof, err := message.DecodeProof(batches[0])
		if err != nil {
			return err
		}
		if proof.Slot != c.log.tip.Slot+1 {
			continue
		}
		// A faulty primary can have slots committed beyond the end of its era. They
		// are void, and no honest voter passes one on.
		if proof.View.Era() != c.view.era() || message.BatchDigest(batches[1]) != proof.Entry.Batch || !c.certs.proves(proof, message.Commits) {
			c.replicas.blame(from, engine.Forgery, "a decision with a bad proof")
			return nil
		}
		decide(proof, batches[1])
		c.hurry = true
	}
	return nil
}

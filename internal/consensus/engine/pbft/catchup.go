package pbft

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A decision travels with a quorum's commits, so one voter's word is enough to
// ask for it, and the answer needs no trust. A voter asks when it has fallen
// behind. Any other node always has a question open, and learns in no other way.

const maxDecisionsPerPacket = 64

// catchUp is this node's search for the slots after its tip.
type catchUp struct {
	// The open question: whom it was put to, for which slot and when, and since
	// when an answer has been due.
	source           *peer
	asked            engine.Slot
	askedAt, dueFrom process.Time

	turn     int // sources are taken in rotation
	timeouts int // recent ones, each of which doubles the next

	// stuckAt is a tip that has been behind some voter's since stuckSince.
	stuckAt    engine.Slot
	stuckSince process.Time
	// hurry says that the last answer helped, so the next question need not wait.
	hurry bool
}

func (p *PBFT) pollCatchUp() {
	c := &p.catchUp
	behind := p.count(p.canServe) > 0
	if !behind || c.stuckAt != p.log.tip.Slot {
		c.stuckAt, c.stuckSince, c.hurry = p.log.tip.Slot, p.now, c.hurry && behind
	}
	if c.source != nil && p.answerMayCome() {
		return
	}
	c.source = nil
	if p.seated && !c.hurry && p.now.Sub(c.stuckSince) < p.grace() && !p.isFarBehind() {
		return
	}
	if c.source = p.chooseSource(); c.source != nil {
		c.asked, c.askedAt, c.dueFrom = p.log.tip.Slot+1, p.now, p.now
		p.tell(c.source, message.Ask{From: c.asked})
	}
}

// grace is how long a voter waits for a slot that others have decided, before it asks.
// Where views have been timing out the slot is likely to be queued on a slow link, and
// a copy would only add to the queue.
func (p *PBFT) grace() time.Duration {
	return p.cfg.HeartbeatInterval << min(p.discontent.failures+p.discontent.slowness, maxDoublings/2)
}

func (p *PBFT) canServe(s *message.Status) bool {
	return s.Released <= p.log.tip.Slot && s.Decided > p.log.tip.Slot
}

// answerMayCome reports whether the open question is still worth waiting for.
func (p *PBFT) answerMayCome() bool {
	c := &p.catchUp
	if c.asked <= p.log.tip.Slot {
		c.timeouts = max(c.timeouts-1, 0)
		return false
	}
	if !p.canServe(&c.source.status) && p.count(p.canServe) < p.someHonest() {
		c.dueFrom = p.now
		return p.now.Sub(c.askedAt) < p.cfg.ElectionTimeout
	}
	if p.now.Sub(c.dueFrom) < 2*p.cfg.HeartbeatInterval<<c.timeouts {
		return true
	}
	c.source.shunnedUntil, c.timeouts = p.now.Add(8*p.silence()), min(c.timeouts+1, maxDoublings/2)
	return false
}

// chooseSource returns the next of the most promising voters, or nil.
func (p *PBFT) chooseSource() (best *peer) {
	c, bestRank := &p.catchUp, 0
	for i := range p.voters {
		v := p.voters[(c.turn+1+i)%len(p.voters)]
		if rank := p.promiseOf(v); rank > bestRank {
			best, bestRank = v, rank
		}
	}
	if best != nil {
		c.turn = int(best.place)
	}
	return best
}

func (p *PBFT) promiseOf(v *peer) int {
	trusted := p.now >= v.shunnedUntil
	switch {
	case !p.isPresent(v) || v.status.Released > p.log.tip.Slot:
		return 0
	case p.canServe(&v.status) && trusted && v != p.primary():
		return 4
	case p.canServe(&v.status) && trusted: // its links are the busiest
		return 3
	case !p.seated && trusted && v.status.Seated: // it may have more by now
		return 2
	case p.canServe(&v.status) || !p.seated:
		return 1
	}
	return 0
}

// answerAsks sends each node that is waiting for decisions some of them.
func (p *PBFT) answerAsks() {
	for _, group := range [...][]*peer{p.voters, p.observers} {
		for _, v := range group {
			if v.wants <= p.log.released() {
				v.wants = 0
			} else if v.wants <= p.log.tip.Slot {
				p.answer(v)
			}
		}
	}
}

func (p *PBFT) answer(to *peer) {
	var records []engine.WriteSeq
	var size int64
	for _, d := range p.log.from(to.wants) {
		if len(records) == 2*maxDecisionsPerPacket || size > 0 && size+d.size > p.cfg.BatchBytes {
			break
		}
		records, size = append(records, d.proof, d.Write), size+d.size
	}
	if p.spend(to, size) {
		p.out.SendEager(to.id, message.Encode(message.Decisions{}), records...)
		to.wants = 0
	}
}

func (p *PBFT) onDecisions(from *peer, batches [][]byte) error {
	for ; len(batches) > 0; batches = batches[2:] {
		proof, err := message.DecodeProof(batches[0])
		if err != nil {
			return err
		}
		if proof.Slot != p.log.tip.Slot+1 {
			continue
		}
		// A faulty primary can have slots committed beyond the end of its era. They
		// are void, and no honest voter passes one on.
		if proof.View.Era() != p.era() || message.BatchDigest(batches[1]) != proof.Entry.Batch || !p.proves(proof, message.Commits) {
			p.blame(from, engine.Forgery, "a decision with a bad proof")
			return nil
		}
		p.decide(proof, batches[1])
		p.catchUp.hurry = true
	}
	return nil
}

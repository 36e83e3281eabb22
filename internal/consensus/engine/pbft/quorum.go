package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

func (p *PBFT) quorum() int { return engine.ByzantineQuorum(len(p.voters)) }

// someHonest is f+1, the size of a group that cannot be all traitors.
func (p *PBFT) someHonest() int { return engine.Tolerated(len(p.voters)) + 1 }

func (p *PBFT) sign(s message.Statement) engine.Signature {
	if !p.seated && s.Claim != message.Applies {
		panic("pbft: a node without a seat was about to vote")
	}
	return p.cfg.Signer.Sign(s.Bytes())
}

func (p *PBFT) signedBy(voter message.Voter, s message.Statement, signature engine.Signature) bool {
	return int(voter) < len(p.voters) && p.cfg.Signer.Verify(p.voters[voter].name, s.Bytes(), signature)
}

// certifies reports whether c has the good signatures of so many voters. It must
// have no others, so that checking it has a known cost.
func (p *PBFT) certifies(c message.Certificate, claim message.Claim, voters int) bool {
	if c.Claim != claim || len(c.Votes) != voters {
		return false
	}
	for i, v := range c.Votes {
		if i > 0 && v.Voter <= c.Votes[i-1].Voter || !p.signedBy(v.Voter, c.Statement, v.Signature) {
			return false
		}
	}
	return true
}

// proves reports whether a quorum has made the claim about the proof's entry.
func (p *PBFT) proves(proof message.Proof, claim message.Claim) bool {
	return proof.Digest == proof.Entry.Digest() && p.certifies(proof.Certificate, claim, p.quorum())
}

// A ballot is a voter's signed statement. Checking signatures is most of the
// protocol's work, so one is checked only when it would complete a quorum.
type ballot struct {
	message.Statement
	signature engine.Signature
	checked   bool
}

// cast notes a voter's ballot in its box, unless that holds a later one.
func (p *PBFT) cast(from *peer, box *ballot, b ballot) {
	switch {
	case box.Claim == 0 || b.View > box.View || b.Slot > box.Slot:
		*box = b
	case b.View == box.View && b.Slot == box.Slot && b.Digest != box.Digest:
		p.contradicted(from, *box, b)
	}
}

// certify returns a certificate, if a quorum has made the statement. box gives
// each voter's ballot.
func (p *PBFT) certify(s message.Statement, box func(*peer) *ballot) (_ message.Certificate, ok bool) {
	agreeing, unchecked := 0, 0
	for _, v := range p.voters {
		if b := box(v); b.Statement == s {
			if agreeing++; !b.checked {
				unchecked++
			}
		}
	}
	if agreeing < p.quorum() {
		return message.Certificate{}, false
	}
	c, needed := message.Certificate{Statement: s}, p.quorum()-(agreeing-unchecked)
	for _, v := range p.voters {
		b := box(v)
		if b.Statement == s && !b.checked && needed > 0 && p.check(v, b) {
			needed--
		}
		if b.Statement == s && b.checked && len(c.Votes) < p.quorum() {
			c.Votes = append(c.Votes, message.Vote{Voter: v.place, Signature: b.signature})
		}
	}
	return c, len(c.Votes) == p.quorum()
}

// check verifies a ballot, and throws it out if it is forged.
func (p *PBFT) check(from *peer, b *ballot) bool {
	if b.checked = b.checked || p.signedBy(from.place, b.Statement, b.signature); !b.checked {
		*b = ballot{}
		p.blame(from, engine.Forgery, "a vote with a bad signature")
	}
	return b.checked
}

func (p *PBFT) ownBallot(s message.Statement) ballot {
	return ballot{Statement: s, signature: p.sign(s), checked: true}
}

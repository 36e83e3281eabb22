package pbft

import (
	"fmt"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// Safety does not rest on catching anyone. But a voter that has signed both sides
// of a question is compromised or broken, and its operator should know. It is
// also not suffered as primary.

// contradicted takes two ballots of one voter that differ in their digests alone.
func (p *PBFT) contradicted(v *peer, first, second ballot) {
	if !v.equivocated && p.check(v, &first) && p.check(v, &second) {
		p.convict(v, first, second)
	}
}

// compareOrders takes a backup's prepare for another entry than this node's, to
// see if the primary has ordered both.
func (p *PBFT) compareOrders(from *peer, s *slot, m message.Prepare) {
	primary := p.primary()
	switch none := (engine.Signature{}); {
	case primary.equivocated || s.prePrepare == none || m.Primary == none:
	case p.signedBy(primary.place, m.Statement(), m.Primary):
		p.convict(primary, s.primaryBallot(), ballot{Statement: m.Statement(), signature: m.Primary})
	default:
		p.blame(from, engine.Forgery, "a prepare for what the primary never ordered")
	}
}

func (p *PBFT) onEquivocation(from *peer, m message.Equivocation) {
	first, second := m.First, m.Second()
	isVote := first.Claim == message.Prepares || first.Claim == message.Commits
	switch {
	case int(m.Voter) < len(p.voters) && p.voters[m.Voter].equivocated:
	case isVote && first.View.Era() != p.era(): // the voter may have been rebuilt since
	case (isVote || first.Claim == message.Reached) && first != second &&
		p.signedBy(m.Voter, first, m.Signatures[0]) && p.signedBy(m.Voter, second, m.Signatures[1]):
		p.convict(p.voters[m.Voter], ballot{Statement: first, signature: m.Signatures[0]}, ballot{Statement: second, signature: m.Signatures[1]})
	default:
		p.blame(from, engine.Forgery, "a false accusation")
	}
}

// convict reports the proof, and passes it on.
func (p *PBFT) convict(v *peer, first, second ballot) {
	v.equivocated = true
	p.blame(v, engine.Equivocation, fmt.Sprintf("it signed %v (signature %x) and %v (signature %x)",
		first.Statement, first.signature, second.Statement, second.signature))

	proof := message.Equivocation{
		Voter: v.place, First: first.Statement, Other: second.Digest,
		Signatures: [2]engine.Signature{first.signature, second.signature},
	}
	p.announce(proof)
	for _, o := range p.observers {
		p.tell(o, proof)
	}
}

package pbft

import (
	"fmt"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// Safety does not rest on catching anyone. But a voter that has signed both sides
// of a question is compromised or broken, and its operator should know. It is
// also not suffered as primary.

// contradicted takes two votes of one voter that differ in their digests alone.
func (c *certifier) contradicted(v *peer, first, second vote) {
	if !v.equivocated && c.check(v, &first) && c.check(v, &second) {
		c.convict(v, first, second)
	}
}

// compareOrders takes a backup's prepare for another entry than this node's, to
// see if the primary has ordered both.
func (c *certifier) compareOrders(from, primary *peer, own vote, m message.Prepare) {
	switch none := (engine.Signature{}); {
	case primary.equivocated || own.signature == none || m.Primary == none:
	case c.signedBy(primary.place, m.Statement(), m.Primary):
		c.convict(primary, own, vote{Statement: m.Statement(), signature: m.Primary})
	default:
		c.replicas.blame(from, engine.Forgery, "a prepare for what the primary never ordered")
	}
}

func (c *certifier) onEquivocation(from *peer, m message.Equivocation, era message.Era) {
	first, second, voters := m.First, m.Second(), c.replicas.voters
	isVote := first.Claim == message.Prepares || first.Claim == message.Commits
	switch {
	case int(m.Voter) < len(voters) && voters[m.Voter].equivocated:
	case isVote && first.View.Era() != era: // the voter may have been rebuilt since
	case (isVote || first.Claim == message.Reached) && first != second &&
		c.signedBy(m.Voter, first, m.Signatures[0]) && c.signedBy(m.Voter, second, m.Signatures[1]):
		c.convict(voters[m.Voter], vote{Statement: first, signature: m.Signatures[0]}, vote{Statement: second, signature: m.Signatures[1]})
	default:
		c.replicas.blame(from, engine.Forgery, "a false accusation")
	}
}

// convict reports the proof, and passes it on.
func (c *certifier) convict(v *peer, first, second vote) {
	v.equivocated = true
	c.replicas.blame(v, engine.Equivocation, fmt.Sprintf("it signed %v (signature %x) and %v (signature %x)",
		first.Statement, first.signature, second.Statement, second.signature))

	proof := message.Equivocation{
		Voter: v.place, First: first.Statement, Other: second.Digest,
		Signatures: [2]engine.Signature{first.signature, second.signature},
	}
	c.replicas.announce(proof)
	for _, o := range c.replicas.observers {
		c.replicas.tell(o, proof)
	}
}

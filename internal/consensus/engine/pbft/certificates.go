package pbft

import (
	"fmt"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A certifier signs statements, gathers votes into certificates, and checks those
// of others.
type certifier struct {
	signer   engine.Signer
	replicas *replicas
}

// A vote is a voter's signed statement. Checking signatures is most of the
// protocol's work, so one is checked only when it would complete a quorum.
type vote struct {
	message.Statement
	signature engine.Signature
	checked   bool
}

// votes holds the latest of each voter in one matter, by place.
type votes [MaxVoters]vote

func (c *certifier) sign(s message.Statement) engine.Signature {
	if !c.replicas.voting && s.Claim != message.Applies {
		panic("pbft: a node that is no voter was about to vote")
	}
	return c.signer.Sign(s.Bytes())
}

func (c *certifier) ownVote(s message.Statement) vote {
	return vote{Statement: s, signature: c.sign(s), checked: true}
}

func (c *certifier) signedBy(voter message.Voter, s message.Statement, signature engine.Signature) bool {
	voters := c.replicas.voters
	return int(voter) < len(voters) && c.signer.Verify(voters[voter].name, s.Bytes(), signature)
}

// certifies reports whether cert has the good signatures of so many voters. It must
// have no others, so that checking it has a known cost.
func (c *certifier) certifies(cert message.Certificate, claim message.Claim, voters int) bool {
	if cert.Claim != claim || len(cert.Votes) != voters {
		return false
	}
	for i, v := range cert.Votes {
		if i > 0 && v.Voter <= cert.Votes[i-1].Voter || !c.signedBy(v.Voter, cert.Statement, v.Signature) {
			return false
		}
	}
	return true
}

// proves reports whether a quorum has made the claim about the proof's entry.
func (c *certifier) proves(proof message.Proof, claim message.Claim) bool {
	return proof.Digest == proof.Entry.Digest() && c.certifies(proof.Certificate, claim, c.replicas.quorum())
}

// cast notes a voter's vote, unless the box holds a later one.
func (c *certifier) cast(box *votes, from *peer, s message.Statement, signature engine.Signature) {
	switch held, v := &box[from.place], (vote{Statement: s, signature: signature}); {
	case held.Claim == 0 || v.View > held.View || v.Slot > held.Slot:
		*held = v
	case v.View == held.View && v.Slot == held.Slot && v.Digest != held.Digest:
		c.contradicted(from, *held, v)
	}
}

// certify returns a certificate, if a quorum has voted for the statement. The vote
// of except, if that is not nil, does not count.
func (c *certifier) certify(box *votes, s message.Statement, except *peer) (_ message.Certificate, ok bool) {
	quorum, agreeing, checked := c.replicas.quorum(), 0, 0
	agrees := func(v *peer) bool { return v != except && box[v.place].Statement == s }
	for _, v := range c.replicas.voters {
		if agrees(v) {
			if agreeing++; box[v.place].checked {
				checked++
			}
		}
	}
	if agreeing < quorum {
		return message.Certificate{}, false
	}
	cert := message.Certificate{Statement: s, Votes: make([]message.Vote, 0, quorum)}
	for _, v := range c.replicas.voters {
		held := &box[v.place]
		if agrees(v) && !held.checked && checked < quorum && c.check(v, held) {
			checked++
		}
		if agrees(v) && held.checked && len(cert.Votes) < quorum {
			cert.Votes = append(cert.Votes, message.Vote{Voter: v.place, Signature: held.signature})
		}
	}
	return cert, len(cert.Votes) == quorum
}

// check verifies a vote, and throws it out if it is forged.
func (c *certifier) check(from *peer, v *vote) bool {
	if v.checked = v.checked || c.signedBy(from.place, v.Statement, v.signature); !v.checked {
		*v = vote{}
		c.replicas.blame(from, engine.Forgery, "a vote with a bad signature")
	}
	return v.checked
}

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

package pbft

import (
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
	cert := message.Certificate{Statement: s}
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

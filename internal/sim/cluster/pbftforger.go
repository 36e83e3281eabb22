package cluster

import (
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
	"github.com/synod/synod/internal/consensus/replica"
)

// A pbftForger makes what a traitor can make with no key but its own.
type pbftForger struct {
	cluster *Cluster
	signer  engine.Signer
	place   message.Voter
}

func newPBFTForger(m *Member, signer engine.Signer) pbftForger {
	place := slices.IndexFunc(m.cluster.founders, func(p replica.Peer) bool { return p.Name == m.Name }) // only a voter is made to lie
	return pbftForger{cluster: m.cluster, signer: signer, place: message.Voter(place)}
}

func (f pbftForger) placeOf(name engine.NameHash) (place message.Voter, votes bool) {
	i := slices.IndexFunc(f.cluster.decided.membership.Voters, func(v engine.Member) bool { return v.ID.NameHash() == name })
	return message.Voter(i), i >= 0
}

func (f pbftForger) quorum() int { return engine.ByzantineQuorum(f.cluster.Founders) }

func (f pbftForger) chance(in int) bool { return f.cluster.Rand.IntN(in) == 0 }

func (f pbftForger) sign(s message.Statement) engine.Signature { return f.signer.Sign(s.Bytes()) }

func (f pbftForger) vote(s message.Statement) message.Vote {
	return message.Vote{Voter: f.place, Signature: f.sign(s)}
}

// signed returns a vote with a good signature.
func (f pbftForger) signed(m message.Message) message.Message {
	switch m := m.(type) {
	case message.PrePrepare:
		m.Signature = f.sign(m.Statement())
		return m
	case message.Prepare:
		m.Signature, m.Primary = f.sign(m.Statement()), engine.Signature{}
		return m
	case message.Commit:
		m.Signature = f.sign(m.Statement())
		return m
	case message.Checkpoint:
		m.Signature = f.sign(m.Statement())
		return m
	case message.ViewChange:
		m.Signature = f.sign(m.Statement())
		return m
	}
	return m
}

// A certifier makes up a certificate that should have so many votes.
type certifier func(s message.Statement, votes int) message.Certificate

// repeated is a certifier that repeats the traitor's own vote.
func (f pbftForger) repeated(s message.Statement, votes int) message.Certificate {
	return message.Certificate{Statement: s, Votes: slices.Repeat([]message.Vote{f.vote(s)}, votes)}
}

// misattributed is a certifier that puts the traitor's signature under other voters' names.
func (f pbftForger) misattributed(s message.Statement, votes int) message.Certificate {
	cert := f.repeated(s, votes)
	for i := range cert.Votes {
		cert.Votes[i].Voter = message.Voter(i)
	}
	return cert
}

// milestone says that the view has ended, or that there is a checkpoint beyond the log.
func (f pbftForger) milestone(s message.Status, certify certifier) message.Message {
	if f.chance(2) {
		return message.Grounds{Certificate: certify(message.Complaint{View: s.View}.Statement(), engine.Tolerated(f.cluster.Founders)+1)}
	}
	return message.Stable{Certificate: certify(message.Checkpoint{Slot: s.Decided + 1}.Statement(), f.quorum())}
}

// application returns the traitor's own, for an incarnation of a name that has never run.
func (f pbftForger) application(era message.Era, name engine.NameHash) message.Application {
	a := message.Application{Era: era, ID: engine.NodeID(era+1)<<33 | engine.NodeID(name)} // a real one has bit 32
	a.Vote = f.vote(a.Statement())
	return a
}

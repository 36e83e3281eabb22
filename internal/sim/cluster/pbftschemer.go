package cluster

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A pbftSchemer tells the lies that are no change to one of its engine's messages. It makes
// up messages of its own, mostly out of the votes that it overhears.
type pbftSchemer struct {
	*liar
	pbftForger

	// What it has overheard lately: the others' votes, entries and batches, the last two by digest.
	votes   map[message.Statement][]message.Vote
	entries map[message.Digest]message.Entry
	batches map[message.Digest][]byte
	// void is the commit of a slot that it has ordered beyond the end of an era.
	void message.Statement
	// rivalView is the last new view that it has overheard, with a view change of its own put in.
	rivalView message.NewView
	packets   []engine.Packet // to leave with the engine's next
}

// maxOverheard bounds each of a schemer's maps.
const maxOverheard = 4 * message.Window

func remember[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil || len(*m) == maxOverheard {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// tell sends a message to the victims of a lie.
func (s *pbftSchemer) tell(kind Lie, m message.Message, batches ...[]byte) {
	for _, victim := range s.victimsOf(kind) {
		s.packets = append(s.packets, engine.Packet{To: engine.NodeID(victim), Head: enclose(message.Encode(m), batches)})
	}
}

func (s *pbftSchemer) tellDecided(kind Lie, e message.Entry, cert message.Certificate) {
	s.tell(kind, message.Decisions{}, message.Proof{Entry: e, Certificate: cert}.Encode(), s.batches[e.Batch])
}

// overhear is given what the engine receives.
func (s *pbftSchemer) overhear(from engine.NodeID, m message.Message, batches [][]byte) {
	voter, votes := s.placeOf(from.NameHash())
	if !votes {
		return
	}
	switch m := m.(type) {
	case message.PrePrepare:
		remember(&s.entries, m.Entry.Digest(), m.Entry)
		remember(&s.batches, m.Entry.Batch, batches[0])
		s.count(m.Statement(), message.Vote{Voter: voter, Signature: m.Signature})
		if s.tellsBy(Accuse, byHearsay) {
			other := message.Prepare{View: m.View, Slot: m.Slot, Primary: m.Signature}
			other.Signature = s.sign(other.Statement())
			s.tell(Accuse, other)
		}
	case message.Prepare:
		s.count(m.Statement(), message.Vote{Voter: voter, Signature: m.Signature})
	case message.Commit:
		s.count(m.Statement(), message.Vote{Voter: voter, Signature: m.Signature})
		s.accuse(voter, m)
	case message.NewView:
		if s.tells(Usurp) {
			s.rivalView = s.rivalOf(m)
			s.tell(Usurp, s.rivalView)
		}
	case message.Status:
		if !m.Active && m.View == s.rivalView.View && s.rivalView.Changes != nil {
			s.tell(Usurp, s.rivalView)
		}
	}
}

// rivalOf returns a new view that holds as well as m does, in which the traitor has prepared nothing.
func (s *pbftSchemer) rivalOf(m message.NewView) message.NewView {
	own := message.ViewChange{View: m.View}
	own.Vote = s.vote(own.Statement())
	others := slices.DeleteFunc(m.Changes, func(c message.ViewChange) bool { return c.Voter == s.place })
	m.Changes = append([]message.ViewChange{own}, others[:min(len(others), s.quorum()-1)]...)
	slices.SortFunc(m.Changes, func(a, b message.ViewChange) int { return cmp.Compare(a.Voter, b.Voter) })
	return m
}

func (s *pbftSchemer) accuse(voter message.Voter, m message.Commit) {
	charge := message.Equivocation{Voter: voter, First: m.Statement(), Signatures: [2]engine.Signature{m.Signature, m.Signature}}
	switch {
	case s.tellsBy(Accuse, byOneVoteTwice):
		charge.Other = m.Digest
		s.tell(Accuse, charge)
	case s.tellsBy(Accuse, byMadeUpVote):
		s.tell(Accuse, charge)
	}
}

// count misuses a certificate as soon as the traitor's own vote would complete it.
func (s *pbftSchemer) count(statement message.Statement, vote message.Vote) {
	votes := s.votes[statement]
	if slices.ContainsFunc(votes, func(v message.Vote) bool { return v.Voter == vote.Voter }) {
		return
	}
	votes = append(votes, vote)
	remember(&s.votes, statement, votes)
	entry, known := s.entries[statement.Digest]
	if !known || len(votes) != s.quorum()-1 {
		return
	}
	cert := message.Certificate{Statement: statement, Votes: append(slices.Clone(votes), s.vote(statement))}
	slices.SortFunc(cert.Votes, func(a, b message.Vote) int { return cmp.Compare(a.Voter, b.Voter) })
	switch {
	case statement == s.void:
		s.tellDecided(Overrun, entry, cert)
	case statement.Claim == message.Prepares && s.tellsBy(Counterfeit, byOtherClaim):
		s.tellDecided(Counterfeit, entry, cert)
	case statement.Claim == message.Commits && s.tellsBy(Counterfeit, byOtherEntry):
		entry.Parent++
		s.tellDecided(Counterfeit, entry, cert)
	}
}

// overrun returns the order for the slot after one that ends its era.
func (s *pbftSchemer) overrun(last message.PrePrepare) message.PrePrepare {
	m := message.PrePrepare{View: last.View, Slot: last.Slot + 1}
	m.Signature = s.sign(m.Statement())
	s.void = message.Commit{View: m.View, Slot: m.Slot, Digest: m.Entry.Digest()}.Statement()
	remember(&s.entries, m.Entry.Digest(), m.Entry)
	return m
}

// unseating returns an application in the name of a victim who never made it.
func (s *pbftSchemer) unseating(era message.Era) message.Application {
	for _, victim := range s.victimsOf(Unseat) {
		if place, votes := s.placeOf(victim); votes {
			a := s.application(era, victim)
			if s.tellsBy(Unseat, byOthersPlace) {
				a.Voter = place
			}
			return a
		}
	}
	return message.Application{}
}

// beat is called once with each round of the engine's statuses.
func (s *pbftSchemer) beat(status message.Status) {
	era, leads := status.View.Era(), status.Voting && status.View.Primary(s.cluster.Founders) == s.place
	if a := s.unseating(era); a.ID != 0 && !leads {
		s.tell(Unseat, a)
	}
	if s.tells(Usurp) && !leads {
		m := message.PrePrepare{View: status.View, Slot: status.Decided + 2}
		m.Signature = s.sign(m.Statement())
		s.tell(Usurp, m, nil)
	}
	switch {
	case s.tellsBy(Counterfeit, byTooFew):
		s.claim(status, func(statement message.Statement, _ int) message.Certificate { return s.repeated(statement, 1) })
	case s.tellsBy(Counterfeit, byOthersNames):
		s.claim(status, s.misattributed)
	case s.tellsBy(Counterfeit, byUnsignedComplaint):
		s.tell(Counterfeit, message.Complaint{View: status.View, Signature: engine.Signature{1}})
	}
}

// claim tells of a decision, a view change or a checkpoint, with a certificate that is made up.
func (s *pbftSchemer) claim(status message.Status, certify certifier) {
	if s.chance(2) {
		s.tell(Counterfeit, s.milestone(status, certify))
		return
	}
	commit := message.Commit{View: status.View, Slot: status.Decided + 1, Digest: message.Entry{}.Digest()}
	s.tellDecided(Counterfeit, message.Entry{}, certify(commit.Statement(), s.quorum()))
}

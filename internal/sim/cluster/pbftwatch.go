package cluster

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
	"github.com/synod/synod/internal/consensus/replica"
)

// Rare paths of PBFT.
const (
	PathInherited    = "prepared-entry-inherited"
	PathNullEntry    = "gap-filled-with-null"
	PathLearned      = "decision-fetched"
	PathEquivocation = "equivocation-proved"
	PathForgery      = "forgery-refused"
)

var pbftPaths = []string{PathInherited, PathNullEntry, PathLearned, PathEquivocation, PathForgery}

// pbftWatch is what all voters together have ever done, in PBFT's terms. It is
// built from their records, and from the messages of those that are honest.
type pbftWatch struct {
	cluster *Cluster
	voters  map[engine.NodeID]*pbftVoter
	// proposed has when, and in which view, each entry was first written down.
	proposed map[proposedEntry]firstSight
	// prepared has who has had each proof of preparation on disk.
	prepared map[message.Statement][]string
	// begun has the digest of each new view that its primary has written down.
	begun     map[message.Digest]bool
	stampedAt time.Duration // of the last slot that was decided
	era       message.Era   // that the decided slots lead to
}

type proposedEntry struct {
	slot   engine.Slot
	digest message.Digest
}

type firstSight struct {
	at   time.Duration // by the world's bound on clocks
	view message.View
}

// pbftVoter is what one incarnation has said.
type pbftVoter struct {
	votes     map[question]message.Digest
	committed []message.Commit // since the checkpoint of its last view change
	movedTo   message.View
	appliedIn []message.Era
	lastSent  []byte
}

type question struct {
	claim message.Claim
	view  message.View
	slot  engine.Slot
}

func newPBFTWatch(c *Cluster) protocolWatch {
	return &pbftWatch{
		cluster: c, voters: map[engine.NodeID]*pbftVoter{},
		proposed: map[proposedEntry]firstSight{}, prepared: map[message.Statement][]string{}, begun: map[message.Digest]bool{},
	}
}

func (*pbftWatch) undecidedMemberships() []engine.Membership { return nil }

func (w *pbftWatch) sent(name string, frame replica.FrameInfo) {
	if kind, _ := message.Peek(frame.EngineHead); kind == "status" {
		return // most are, and they bind nobody
	}
	v := w.voters[frame.From]
	if v == nil {
		v = &pbftVoter{votes: map[question]message.Digest{}}
		w.voters[frame.From] = v
	}
	if bytes.Equal(frame.EngineHead, v.lastSent) {
		return // a further copy of a multicast
	}
	v.lastSent = frame.EngineHead
	switch m, _ := message.Decode(frame.EngineHead); m := m.(type) {
	case message.PrePrepare:
		w.voted(name, v, m.Statement())
	case message.Prepare:
		w.votedInTime(name, v, m.Statement())
	case message.Commit:
		if w.votedInTime(name, v, m.Statement()) {
			v.committed = append(v.committed, m)
		}
		if !slices.Contains(w.cluster.decided.everListed, frame.From) {
			w.cluster.Violate(VoteKept, "%s voted though it has forgotten its votes, and has not been readmitted", name)
		}
	case message.Checkpoint:
		w.voted(name, v, m.Statement())
	case message.ViewChange:
		w.moved(name, v, m)
	case message.Application:
		if m.ID == frame.From && !slices.Contains(v.appliedIn, m.Era) {
			v.appliedIn = append(v.appliedIn, m.Era)
		}
	}
}

// voted reports whether the vote is new.
func (w *pbftWatch) voted(name string, v *pbftVoter, s message.Statement) bool {
	q := question{s.Claim, s.View, s.Slot}
	old, repeated := v.votes[q]
	if repeated && old != s.Digest {
		w.cluster.Violate(VoteKept, "%s voted two ways on slot %d in view %d", name, s.Slot, s.View)
	}
	v.votes[q] = s.Digest
	return !repeated
}

func (w *pbftWatch) votedInTime(name string, v *pbftVoter, s message.Statement) bool {
	fresh := w.voted(name, v, s)
	if fresh && s.View < v.movedTo {
		w.cluster.Violate(VoteKept, "%s voted in view %d, after it had moved to view %d", name, s.View, v.movedTo)
	}
	return fresh
}

// moved checks that a view change owns up to each commit that it could undo.
func (w *pbftWatch) moved(name string, v *pbftVoter, m message.ViewChange) {
	v.movedTo = max(v.movedTo, m.View)
	v.committed = slices.DeleteFunc(v.committed, func(c message.Commit) bool { return c.Slot <= m.Stable.Slot || c.View.Era() != m.View.Era() })
	for _, c := range v.committed {
		if !slices.ContainsFunc(m.Prepared, func(p message.Proof) bool { return p.Slot == c.Slot && p.View >= c.View }) {
			w.cluster.Violate(VoteKept, "%s moved to view %d without a word of slot %d, which it committed in view %d", name, m.View, c.Slot, c.View)
		}
	}
}

// pbftLog follows one boot of one node.
type pbftLog struct {
	*pbftWatch
	name string

	unsynced []unsyncedProof
	proofs   []message.Proof // of decisions that have yet to be compared
	epochs   map[engine.Slot]uint64
	end      engine.Slot
}

type unsyncedProof struct {
	write engine.WriteSeq
	message.Statement
}

func (w *pbftWatch) boot(name string, _ engine.NodeID) bootWatch {
	return &pbftLog{pbftWatch: w, name: name, epochs: map[engine.Slot]uint64{}}
}

func (l *pbftLog) replayed(write engine.WriteSeq, head []byte) {
	l.appended(write, engine.Record{Head: head})
	l.durable(write)
}

func (l *pbftLog) appended(write engine.WriteSeq, r engine.Record) {
	switch m, _ := message.Decode(r.Head); m := m.(type) {
	case message.PrePrepare:
		key := proposedEntry{m.Slot, m.Entry.Digest()}
		if _, seen := l.proposed[key]; !seen {
			l.proposed[key] = firstSight{at: l.cluster.ClockBound(), view: m.View}
			l.cluster.decided.addRival(m.Slot, r.Batch)
		}
		l.epochs[m.Slot], l.end = m.View.Epoch(), max(l.end, m.Slot)
	case message.Prepared:
		l.unsynced = append(l.unsynced, unsyncedProof{write, m.Statement})
	case message.NewView:
		l.checkNewView(m, sha256.Sum256(r.Head))
	case message.Learned:
		if m.Batch != (message.Digest{}) {
			l.cluster.Count(PathLearned)
		}
	case message.Decided:
		if proof, err := message.DecodeProof(r.Batch); err == nil { // a replay has no batch
			l.proofs, l.epochs[m.Slot] = append(l.proofs, proof), proof.View.Epoch()
		}
		l.end = max(l.end, m.Slot)
	}
}

func (l *pbftLog) durable(through engine.WriteSeq) {
	for ; len(l.unsynced) > 0 && l.unsynced[0].write <= through; l.unsynced = l.unsynced[1:] {
		if s := l.unsynced[0].Statement; !slices.Contains(l.prepared[s], l.name) {
			l.prepared[s] = append(l.prepared[s], l.name)
		}
	}
}

func (l *pbftLog) decided(d engine.Decision, first bool, _, _ engine.Status) time.Duration {
	var proof message.Proof
	for ; len(l.proofs) > 0 && l.proofs[0].Slot <= d.Slot; l.proofs = l.proofs[1:] {
		proof = l.proofs[0]
	}
	if !first {
		return 0
	}
	c, prepared := l.cluster, proof.Statement
	prepared.Claim = message.Prepares
	holds := func(entry engine.Member) bool {
		return slices.Contains(l.prepared[prepared], entry.Name) || c.Member(entry.Name).Traitor
	}
	if proof.Slot != d.Slot || !c.HasQuorum(holds) {
		c.Violate(Durability, "%s decided slot %d, though only %v have it prepared on disk", l.name, d.Slot, l.prepared[prepared])
	}
	switch sight, seen := l.proposed[proposedEntry{d.Slot, proof.Digest}]; {
	case !seen:
		c.Count(PathNullEntry)
	case sight.view != proof.View:
		c.Count(PathInherited)
		fallthrough
	default:
		l.stampedAt = max(l.stampedAt, sight.at)
	}
	if proof.View.Era() < l.era {
		c.Violate(Agreement, "%s decided slot %d on votes of era %d, which had ended", l.name, d.Slot, proof.View.Era())
	}
	if d.Membership != nil {
		l.era = proof.View.Era() + 1
		c.Count(PathReadmission)
		l.checkReadmission(proof)
	}
	return l.stampedAt
}

// checkNewView holds a node to beginning no view that a quorum has not moved to, and to
// beginning an honest primary's view just as that primary did.
func (l *pbftLog) checkNewView(m message.NewView, digest message.Digest) {
	c := l.cluster
	if len(c.Memberships()) == 0 {
		return
	}
	voters := c.decided.membership.Voters
	if primary := voters[m.View.Primary(len(voters))].Name; primary == l.name {
		l.begun[digest] = true
	} else if !l.begun[digest] && !c.Member(primary).Traitor {
		c.Violate(ElectionSafety, "%s began view %d with other view changes than its primary, %s", l.name, m.View, primary)
	}
	moved := func(entry engine.Member) bool {
		return slices.ContainsFunc(m.Changes, func(change message.ViewChange) bool {
			return change.View == m.View && c.founders[change.Voter].Name == entry.Name
		})
	}
	if !c.HasQuorum(moved) {
		c.Violate(ElectionSafety, "%s began view %d without the view changes of a quorum", l.name, m.View)
	}
}

// checkReadmission holds an honest voter's place to going only to an incarnation that has applied in that era.
func (l *pbftLog) checkReadmission(proof message.Proof) {
	c, id := l.cluster, proof.Entry.Readmits.ID
	if v := l.voters[id]; v != nil && slices.Contains(v.appliedIn, proof.View.Era()) {
		return
	}
	for _, m := range c.Members {
		if engine.HashName(m.Name) == id.NameHash() && !m.Traitor {
			c.Violate(Integrity, "%s decided in slot %d to readmit %s as %x, which never applied", l.name, proof.Slot, m.Name, uint64(id))
		}
	}
}

func (l *pbftLog) recovered(snapshot engine.Slot)  { l.covered(snapshot) }
func (l *pbftLog) covered(snapshot engine.Slot)    { l.end = max(l.end, snapshot) }
func (*pbftLog) moved(_, _ *engine.Status)         {}
func (l *pbftLog) last() engine.Slot               { return l.end }
func (l *pbftLog) epochAt(slot engine.Slot) uint64 { return l.epochs[slot] }

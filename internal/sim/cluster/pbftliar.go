package cluster

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// pbftLiar makes a PBFT engine tell its member's lies. Most are small changes to
// real messages, signed anew, since those get past the first checks (Winter and
// others, "Randomized Testing of Byzantine Fault Tolerant Algorithms").
type pbftLiar struct {
	engine.Engine
	*liar
	member *Member
	cfg    engine.Config
	now    process.Time

	// rivals has, for each recent proposal's digest, the entry that victims get.
	rivals           map[message.Digest]message.Entry
	latest, previous proposal
	// leapt is how far its clock is ahead when it proposes.
	leapt      time.Duration
	proposedAt process.Time
}

type proposal struct {
	batch message.Digest
	write engine.WriteSeq
}

// maxRivals is more than can be in use at once.
const maxRivals = 4 * message.Window

func newPBFTLiar(m *Member, inner engine.Engine, cfg engine.Config) engine.Engine {
	return &pbftLiar{Engine: inner, liar: &m.liar, member: m, cfg: cfg, rivals: map[message.Digest]message.Entry{}}
}

func (l *pbftLiar) Transfer(now process.Time, to engine.NodeID) bool {
	return l.Engine.(engine.Transferrer).Transfer(now, to)
}

func (l *pbftLiar) Status() engine.Status {
	s := l.Engine.Status()
	if l.tells(Dawdle) && l.now.Sub(l.proposedAt) < 3*l.cfg.ElectionTimeout/2 {
		s.Accepting = false
	}
	return s
}

func (l *pbftLiar) Propose(now process.Time, batch []byte) {
	if l.now, l.proposedAt = now, now; len(l.lies) > 0 {
		batch = l.doctor(batch)
	}
	if l.tells(Leap) {
		l.leapt += engine.TickInterval
	}
	l.Engine.Propose(now.Add(l.leapt), batch)
	l.Durable(now, 0) // which only sets its clock right again
	l.previous, l.latest = l.latest, proposal{batch: message.BatchDigest(batch), write: l.cfg.Out.LastWrite}
}

func (l *pbftLiar) doctor(batch []byte) (doctored []byte) {
	if l.tells(Hasten) && !l.member.Old() {
		return apply.Raise{To: version.Latest, Consents: make([]engine.Signature, l.member.cluster.Founders)}.Encode()
	}
	if _, raises := apply.ReadRaise(batch); raises {
		return batch
	}
	items, _ := new(apply.Reader).ReadSigned(batch, len(batch))
	for _, item := range items {
		if l.liesTo(item.Origin, Censor) {
			continue
		}
		if doctored = append(doctored, item.Encoded...); item.Writes && l.tells(Inject) {
			doctored[len(doctored)-1]++ // the last byte of its last command
		}
	}
	return doctored
}

func (l *pbftLiar) Poll(now process.Time) process.Time {
	l.now = now
	wake, out := l.Engine.Poll(now), l.cfg.Out
	if len(l.lies) == 0 {
		return wake
	}
	honest := slices.Clone(out.Packets)
	out.Packets = out.Packets[:0]
	for _, p := range honest {
		if m, err := message.Decode(p.Head); err == nil {
			l.send(p, m)
		}
	}
	return wake
}

func (l *pbftLiar) send(p engine.Packet, m message.Message) {
	emit := func(m message.Message) {
		p.Head = message.Encode(m)
		l.cfg.Out.Packets = append(l.cfg.Out.Packets, p)
	}
	lies := func(kind Lie) bool { return l.liesTo(p.To, kind) }
	status, isStatus := m.(message.Status)
	switch {
	case isStatus && lies(Grumble):
		complaint := message.Complaint{View: status.View}
		complaint.Signature = l.sign(complaint.Statement())
		emit(complaint)
	case isStatus && lies(Flood):
		for i := range engine.Slot(floodSize) {
			emit(l.signed(message.Commit{View: status.View, Slot: status.Decided + 1<<i}))
		}
	case !isStatus && lies(Withhold):
		return
	}
	if lies(Equivocate) {
		m = l.equivocate(&p, m)
	}
	for _, each := range [...]struct {
		kind Lie
		tell func(message.Message) message.Message
	}{{Shift, l.shift}, {Conceal, l.conceal}, {Boast, l.boast}, {Forge, l.forge}} {
		if lies(each.kind) {
			m = each.tell(m)
		}
	}
	if _, decisions := m.(message.Decisions); decisions && lies(Forge) {
		p.Batches = slices.Clone(p.Batches)
		p.Batches[1] = p.Batches[0] // a proof in place of its batch
	}
	emit(m)
	if lies(Flood) {
		emit(m)
	}
}

const floodSize = 12

func (l *pbftLiar) sign(s message.Statement) engine.Signature { return l.cfg.Signer.Sign(s.Bytes()) }

func (l *pbftLiar) chance(in int) bool { return l.member.cluster.Rand.IntN(in) == 0 }

// signed returns a vote with a good signature.
func (l *pbftLiar) signed(m message.Message) message.Message {
	switch m := m.(type) {
	case message.PrePrepare:
		m.Signature = l.sign(m.Statement())
		return m
	case message.Prepare:
		m.Signature, m.Primary = l.sign(m.Statement()), engine.Signature{}
		return m
	case message.Commit:
		m.Signature = l.sign(m.Statement())
		return m
	case message.ViewChange:
		m.Signature = l.sign(m.Statement())
		return m
	}
	return m
}

// equivocate keeps up one story for the victims, from pre-prepare to commit.
func (l *pbftLiar) equivocate(p *engine.Packet, m message.Message) message.Message {
	rivalOf := func(d message.Digest) message.Digest {
		if rival, ok := l.rivals[d]; ok {
			return rival.Digest()
		}
		d[0]++
		return d
	}
	switch m := m.(type) {
	case message.PrePrepare:
		if len(l.rivals) == maxRivals {
			clear(l.rivals)
		}
		rival := m.Entry
		if rival.Step = (rival.Step + time.Nanosecond) % engine.TickInterval; l.previous.write != 0 {
			rival.Batch, p.Batches = l.previous.batch, []engine.WriteSeq{l.previous.write}
		}
		l.rivals[m.Entry.Digest()], m.Entry = rival, rival
		return l.signed(m)
	case message.Prepare:
		m.Digest = rivalOf(m.Digest)
		return l.signed(m)
	case message.Commit:
		m.Digest = rivalOf(m.Digest)
		return l.signed(m)
	}
	return m
}

func (l *pbftLiar) shift(m message.Message) message.Message {
	nudge := func(view *message.View, slot *engine.Slot) {
		if l.chance(4) {
			*view++
		} else if l.chance(2) {
			*slot++
		}
	}
	switch m := m.(type) {
	case message.PrePrepare:
		nudge(&m.View, &m.Slot)
		return l.signed(m)
	case message.Prepare:
		nudge(&m.View, &m.Slot)
		return l.signed(m)
	case message.Commit:
		nudge(&m.View, &m.Slot)
		return l.signed(m)
	}
	return m
}

func (l *pbftLiar) conceal(m message.Message) message.Message {
	switch m := m.(type) {
	case message.ViewChange:
		return l.signed(l.falsify(m))
	case message.NewView:
		// It can sign only for itself, so the others' changes no longer hold.
		for i, change := range m.Changes {
			m.Changes[i] = l.falsify(change)
			if m.View.Primary(l.member.cluster.Founders) == change.Voter {
				m.Changes[i] = l.signed(m.Changes[i]).(message.ViewChange)
			}
		}
		return m
	}
	return m
}

func (l *pbftLiar) falsify(m message.ViewChange) message.ViewChange {
	if l.chance(2) {
		m.Prepared = nil
	}
	for i := range m.Prepared {
		proof := &m.Prepared[i]
		proof.Entry, proof.Digest, proof.View = message.Entry{}, message.Entry{}.Digest(), m.View-1
	}
	return m
}

func (l *pbftLiar) boast(m message.Message) message.Message {
	s, ok := m.(message.Status)
	if !ok {
		return m
	}
	const far = 1000
	if l.chance(2) {
		s.View += far
	}
	if s.Decided += far; l.chance(2) {
		s.Released, s.Snapshot.Slot = s.Decided-1, s.Decided
	}
	return s
}

func (l *pbftLiar) forge(m message.Message) message.Message {
	switch m := m.(type) {
	case message.PrePrepare:
		m.Signature[0]++
		return m
	case message.Prepare:
		m.Signature[0]++
		return m
	case message.Commit:
		m.Signature[0]++
		return m
	case message.Status: // so that there is something to forge when all is quiet
		if l.chance(8) {
			return l.claimAlone(m)
		}
	}
	return m
}

// claimAlone makes a certificate of the traitor's own vote, repeated.
func (l *pbftLiar) claimAlone(s message.Status) message.Message {
	c := l.member.cluster
	own := message.Voter(slices.Index(c.founders, l.member.Peer()))
	repeated := func(statement message.Statement, times int) message.Certificate {
		return message.Certificate{Statement: statement, Votes: slices.Repeat([]message.Vote{{Voter: own, Signature: l.sign(statement)}}, times)}
	}
	if l.chance(2) {
		return message.Grounds{Certificate: repeated(message.Complaint{View: s.View}.Statement(), engine.Tolerated(c.Founders)+1)}
	}
	return message.Stable{Certificate: repeated(message.Checkpoint{Slot: s.Decided + 1}.Statement(), engine.ByzantineQuorum(c.Founders))}
}

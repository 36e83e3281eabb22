package cluster

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// pbftLiar makes a PBFT engine tell its member's lies. Most are small changes to
// real messages, signed anew, since those get past the first checks (Winter and
// others, "Randomized Testing of Byzantine Fault Tolerant Algorithms").
type pbftLiar struct {
	engine.Engine
	pbftSchemer
	member *Member
	cfg    engine.Config
	now    process.Time

	// rivals has, for each recent proposal's digest, the entry that victims get.
	rivals           map[message.Digest]message.Entry
	latest, previous proposal
	earlier          []byte // a request that it has proposed
	// leapt is how far its clock is ahead when it proposes.
	leapt      time.Duration
	proposedAt process.Time
}

type proposal struct {
	batch message.Digest
	write engine.WriteSeq
}

func newPBFTLiar(m *Member, inner engine.Engine, cfg engine.Config) engine.Engine {
	return &pbftLiar{Engine: inner, pbftSchemer: pbftSchemer{liar: &m.liar, pbftForger: newPBFTForger(m, cfg.Signer)}, member: m, cfg: cfg}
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
		if item.Writes && l.tells(Inject) {
			item.Encoded = l.altered(item)
		}
		doctored = append(doctored, item.Encoded...)
	}
	if l.tellsBy(Inject, byMalformedBundle) {
		doctored = append(doctored, l.malformedBundle()...)
	}
	if l.tells(Repeat) && len(items) > 0 {
		if doctored = append(doctored, l.earlier...); l.chance(4) {
			l.earlier = slices.Clone(items[0].Encoded)
		}
	}
	return doctored
}

// malformedBundle returns a bundle of the traitor's own, with a good signature and one flaw.
func (l *pbftLiar) malformedBundle() []byte {
	u := apply.Bundle{Origin: engine.NodeID(engine.HashName(l.member.Name)), Seq: 1, Floor: 1, Commands: []apply.Command{{}}}
	item := u.Encode()
	switch l.cluster.Rand.IntN(4) {
	case 0:
		item = item[:l.cluster.Rand.IntN(len(item))]
	case 1:
		item = append(item, item...)
	case 2:
		u.Floor++
		item = u.Encode()
	default:
		u.Commands[0].ID = string(make([]byte, apply.MaxRequestIDSize+1))
		item = u.Encode()
	}
	return l.cfg.Signer.(*byzantine.Signer).SignRequest(item, false)
}

// altered changes the last byte of a request's last command.
func (l *pbftLiar) altered(item apply.SignedItem) []byte {
	item.Item = slices.Clone(item.Item)
	item.Item[len(item.Item)-1]++
	switch observed := slices.ContainsFunc(l.cluster.Members, func(m *Member) bool { return m.Observer }); {
	case !observed || !l.tellsBy(Inject, byOwnCredential):
		return item.Encode()
	case len(item.Credential) == 0: // a voter's key is pinned, and a refusal would spoil the batch
		return item.Encoded
	}
	return l.cfg.Signer.(*byzantine.Signer).SignRequest(item.Item, true)
}

func (l *pbftLiar) Receive(now process.Time, from engine.NodeID, head []byte, batches [][]byte) error {
	err := l.Engine.Receive(now, from, head, batches)
	if err == nil && len(l.lies) > 0 {
		m, _ := message.Decode(head) // as the engine just has
		l.overhear(from, m, batches)
	}
	return err
}

func (l *pbftLiar) Poll(now process.Time) process.Time {
	l.now = now
	wake, out := l.Engine.Poll(now), l.cfg.Out
	if len(l.lies) == 0 {
		return wake
	}
	honest := slices.Clone(out.Packets)
	out.Packets = out.Packets[:0]
	beaten := false
	for _, p := range honest {
		m, _ := message.Decode(p.Head) // the engine's own
		if status, ok := m.(message.Status); ok && !beaten {
			beaten = true
			l.beat(status)
		}
		l.send(p, m)
	}
	out.Packets, l.packets = append(out.Packets, l.packets...), nil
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
		if _, checkpoint := m.(message.Checkpoint); checkpoint && l.chance(2) {
			emit(m) // voters do not compare checkpoints, so only one that gets both has proof
		}
		m = l.equivocate(&p, m)
	}
	order, orders := m.(message.PrePrepare)
	if orders {
		m = l.misorder(&p, order)
	}
	for _, each := range [...]struct {
		kind Lie
		tell func(message.Message) message.Message
	}{{Shift, l.shift}, {Conceal, l.conceal}, {Rig, l.rig}, {Boast, l.boast}, {Forge, l.forge}} {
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
	if orders && order.Entry.Readmits.ID != 0 && l.tells(Overrun) {
		void := l.overrun(order)
		emit(void) // with the same batch, which is empty
		p.Batches = nil
		emit(l.signed(message.Commit{View: void.View, Slot: void.Slot, Digest: void.Entry.Digest()}))
	}
}

const floodSize = 12

// misorder tells a primary's lies that need no story to be kept up.
func (l *pbftLiar) misorder(p *engine.Packet, m message.PrePrepare) message.Message {
	if l.liesTo(p.To, Swap) && l.previous.write != 0 {
		p.Batches = []engine.WriteSeq{l.previous.write}
	}
	if a := l.unseating(m.View.Era()); a.ID != 0 {
		m.Entry.Readmits = a
		return l.signed(m)
	}
	return m
}

// equivocate keeps up one story for the victims, from pre-prepare to checkpoint.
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
		rival := m.Entry
		if rival.Step = (rival.Step + time.Nanosecond) % engine.TickInterval; l.previous.write != 0 {
			rival.Batch, p.Batches = l.previous.batch, []engine.WriteSeq{l.previous.write}
		}
		remember(&l.rivals, m.Entry.Digest(), rival)
		m.Entry = rival
		return l.signed(m)
	case message.Prepare:
		m.Digest = rivalOf(m.Digest)
		return l.signed(m)
	case message.Commit:
		m.Digest = rivalOf(m.Digest)
		return l.signed(m)
	case message.Checkpoint:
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

func (l *pbftLiar) rig(m message.Message) message.Message {
	switch m := m.(type) {
	case message.ViewChange:
		m.Stable, m.Prepared = l.misattributed(message.Checkpoint{Slot: m.Stable.Slot + 4*message.Window}.Statement(), l.quorum()), nil
		return l.signed(m)
	case message.NewView:
		own := message.ViewChange{View: m.View}
		own.Vote = l.vote(own.Statement())
		if m.Changes = []message.ViewChange{own}; l.chance(2) {
			m.Changes = slices.Repeat(m.Changes, l.quorum())
		}
		return m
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
			return l.milestone(m, l.repeated)
		}
	}
	return m
}

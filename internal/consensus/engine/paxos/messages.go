package paxos

import (
	"math"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A message is encoded as a header, its kind, and its fields in order:
//
//	message  ballot era decided kind:byte fields
//	run      first value...               one value for each batch of the packet
//	value    kind:byte origin stamp [membership]
//	report   slot accepted origin
//	span     first last
//
// Numbers are varints, ids are words, and a list follows its length. Each kind's
// handler is in the file of its sub-protocol.
type message interface {
	appendTo(b []byte) []byte
	handle(p *Paxos, e envelope) error
}

// A header says where the sender stands.
type header struct {
	ballot       Ballot // its promise; in a pre-vote, the ballot that would begin
	era, decided Slot
}

// Decoders refuse numbers that have no room left to grow.
const (
	maxBallot Ballot = math.MaxInt64
	maxSlot   Slot   = math.MaxInt64
)

// The kinds up to kindProgress may come from a node that has seen no ballot yet.
const (
	kindRefusal byte = iota + 1
	kindValueRequest
	kindValues
	kindSnapshotOffer
	kindProgress
	kindPreVoteRequest
	kindPreVoteGrant
	kindPrepare
	kindPromise
	kindAccept
	kindAccepted
	kindChosen
	kindHeartbeat
	kindHeartbeatReply
	kindReadRequest
	kindReadReply
	kindTimeoutNow
)

type (
	// refusal tells a node that its ballot or its era is over.
	refusal      struct{}
	valueRequest struct{ first, last Slot }
	// values holds what the sender has decided, or else has last accepted.
	values        struct{ run }
	snapshotOffer struct{ slot Slot }
	progress      struct{}

	preVoteRequest struct{}
	preVoteGrant   struct{}
	// prepare is phase 1a, for every slot that the sender has not decided.
	prepare struct {
		invited bool // by the leader, so loyalty to it is no reason to refuse
	}
	// promise is phase 1b.
	promise struct{ reports []report }
	// accept is phase 2a.
	accept struct {
		pass uint64
		run
	}
	// accepted is phase 2b. Its fields are those of follower and peer.
	accepted struct {
		pass          uint64
		seen, through Slot
		beyond        []span
	}
	// chosen spreads decisions when there is no accept to carry them. Like every
	// message of a leader, it says that its values up to the decided slot are chosen.
	chosen struct{}

	heartbeat struct {
		acknowledged Slot // by the receiver, which can thus tell if it has lost any
		round        uint64
	}
	heartbeatReply struct {
		round   uint64
		stalled bool // the sender's disk has hung
		first   bool // since the sender started
	}
	readRequest struct{ id uint64 }
	// readReply answers with the decided slot of its header.
	readReply  struct{ id uint64 }
	timeoutNow struct{}
)

// A run is the values of consecutive slots.
type run struct {
	first   Slot
	values  []Value
	batches [][]byte // one for each value; they travel beside the message
}

func (r run) last() Slot { return r.first + Slot(len(r.values)) - 1 }

// A report names the value that an acceptor last accepted for a slot.
type report struct {
	slot             Slot
	accepted, origin Ballot
}

type span struct{ first, last Slot }

func encode(h header, m message) []byte {
	b := wire.AppendUint(make([]byte, 0, 48), h.ballot)
	return m.appendTo(wire.AppendUint(wire.AppendUint(b, h.era), h.decided))
}

func (refusal) appendTo(b []byte) []byte        { return append(b, kindRefusal) }
func (progress) appendTo(b []byte) []byte       { return append(b, kindProgress) }
func (preVoteRequest) appendTo(b []byte) []byte { return append(b, kindPreVoteRequest) }
func (preVoteGrant) appendTo(b []byte) []byte   { return append(b, kindPreVoteGrant) }
func (chosen) appendTo(b []byte) []byte         { return append(b, kindChosen) }
func (timeoutNow) appendTo(b []byte) []byte     { return append(b, kindTimeoutNow) }

func (m valueRequest) appendTo(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(append(b, kindValueRequest), m.first), m.last)
}

func (m values) appendTo(b []byte) []byte { return m.run.appendTo(append(b, kindValues)) }

func (m snapshotOffer) appendTo(b []byte) []byte {
	return wire.AppendUint(append(b, kindSnapshotOffer), m.slot)
}

func (m prepare) appendTo(b []byte) []byte { return wire.AppendBool(append(b, kindPrepare), m.invited) }

func (m promise) appendTo(b []byte) []byte {
	return wire.AppendList(append(b, kindPromise), m.reports, func(b []byte, r report) []byte {
		return wire.AppendUint(wire.AppendUint(wire.AppendUint(b, r.slot), r.accepted), r.origin)
	})
}

func (m accept) appendTo(b []byte) []byte {
	return m.run.appendTo(wire.AppendUint(append(b, kindAccept), m.pass))
}

func (m accepted) appendTo(b []byte) []byte {
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(append(b, kindAccepted), m.pass), m.seen), m.through)
	return wire.AppendList(b, m.beyond, func(b []byte, s span) []byte { return wire.AppendUint(wire.AppendUint(b, s.first), s.last) })
}

func (m heartbeat) appendTo(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(append(b, kindHeartbeat), m.acknowledged), m.round)
}

func (m heartbeatReply) appendTo(b []byte) []byte {
	b = wire.AppendUint(append(b, kindHeartbeatReply), m.round)
	return wire.AppendBool(wire.AppendBool(b, m.stalled), m.first)
}

func (m readRequest) appendTo(b []byte) []byte {
	return wire.AppendWord(append(b, kindReadRequest), m.id)
}

func (m readReply) appendTo(b []byte) []byte { return wire.AppendWord(append(b, kindReadReply), m.id) }

func (r run) appendTo(b []byte) []byte {
	b = wire.AppendUint(b, r.first)
	for _, v := range r.values {
		b = v.appendTo(b)
	}
	return b
}

func (v Value) appendTo(b []byte) []byte {
	b = wire.AppendInt(wire.AppendUint(append(b, byte(v.Kind)), v.Origin), v.Stamp)
	if v.Kind == Change {
		b = v.Membership.AppendTo(b)
	}
	return b
}

func decode(head []byte, batches [][]byte) (header, message, error) {
	in := wire.NewReader(head)
	h, kind := readHeader(in)
	m := readMessage(in, h, kind, batches)
	if h.era > h.decided || h.ballot == 0 && kind > kindProgress {
		in.Fail()
	}
	return h, m, in.Finish()
}

func readHeader(in *wire.Reader) (_ header, kind byte) {
	return header{ballot: readBallot(in), era: readSlot(in), decided: readSlot(in)}, in.Byte()
}

func readMessage(in *wire.Reader, h header, kind byte, batches [][]byte) message {
	switch kind {
	case kindRefusal:
		return refusal{}
	case kindValueRequest:
		return valueRequest{first: readSlot(in), last: readSlot(in)}
	case kindValues:
		return values{readRun(in, batches)}
	case kindSnapshotOffer:
		return snapshotOffer{slot: readSlot(in)}
	case kindProgress:
		return progress{}
	case kindPreVoteRequest:
		return preVoteRequest{}
	case kindPreVoteGrant:
		return preVoteGrant{}
	case kindPrepare:
		return prepare{invited: in.Bool()}
	case kindPromise:
		return promise{reports: readReports(in, h)}
	case kindAccept:
		return accept{pass: in.Uint(), run: readRun(in, batches)}
	case kindAccepted:
		return accepted{pass: in.Uint(), seen: readSlot(in), through: readSlot(in), beyond: readSpans(in)}
	case kindChosen:
		return chosen{}
	case kindHeartbeat:
		return heartbeat{acknowledged: readSlot(in), round: in.Uint()}
	case kindHeartbeatReply:
		return heartbeatReply{round: in.Uint(), stalled: in.Bool(), first: in.Bool()}
	case kindReadRequest:
		return readRequest{id: in.Word()}
	case kindReadReply:
		return readReply{id: in.Word()}
	case kindTimeoutNow:
		return timeoutNow{}
	}
	in.Fail()
	return nil
}

func readSlot(in *wire.Reader) Slot     { return readUpTo(in, maxSlot) }
func readBallot(in *wire.Reader) Ballot { return readUpTo(in, maxBallot) }

func readUpTo[T ~uint64](in *wire.Reader, limit T) T {
	n := T(in.Uint())
	if n > limit {
		in.Fail()
	}
	return n
}

func readRun(in *wire.Reader, batches [][]byte) run {
	r := run{first: readSlot(in), batches: batches}
	if r.first == 0 {
		in.Fail()
	}
	for len(r.values) < len(batches) && !in.Failed() {
		r.values = append(r.values, readValue(in, r.last()+1))
	}
	return r
}

func readValue(in *wire.Reader, slot Slot) Value {
	v := Value{Kind: ValueKind(in.Byte()), Origin: readBallot(in), Stamp: time.Duration(in.Int())}
	if v.Kind == Change {
		v.Membership = new(engine.ReadMembership(in))
	}
	if v.Kind > Change || v.Origin == 0 || v.Kind == Change && v.Membership.Since != slot {
		in.Fail()
	}
	return v
}

func readReports(in *wire.Reader, h header) []report {
	return wire.ReadList(in, engine.MaxOpenSlots, func() report {
		r := report{slot: readSlot(in), accepted: readBallot(in), origin: readBallot(in)}
		if r.slot <= h.decided || r.slot > h.decided+engine.MaxOpenSlots || r.accepted == 0 {
			in.Fail()
		}
		return r
	})
}

func readSpans(in *wire.Reader) []span {
	return wire.ReadList(in, engine.MaxOpenSlots, func() span { return span{readSlot(in), readSlot(in)} })
}

var messageKinds = [...]string{
	kindRefusal: "refusal", kindValueRequest: "value-request", kindValues: "values",
	kindSnapshotOffer: "snapshot-offer", kindProgress: "progress",
	kindPreVoteRequest: "pre-vote-request", kindPreVoteGrant: "pre-vote-grant",
	kindPrepare: "prepare", kindPromise: "promise", kindAccept: "accept", kindAccepted: "accepted", kindChosen: "chosen",
	kindHeartbeat: "heartbeat", kindHeartbeatReply: "heartbeat-reply",
	kindReadRequest: "read-request", kindReadReply: "read-reply", kindTimeoutNow: "timeout-now",
}

// MessageKinds lists the kinds that PeekMessage can name.
func MessageKinds() []string { return messageKinds[1:] }

// PeekMessage tells an observer, such as the simulator, a message's kind and ballot.
func PeekMessage(head []byte) (kind string, ballot uint64) {
	h, k := readHeader(wire.NewReader(head))
	if int(k) < len(messageKinds) {
		kind = messageKinds[k]
	}
	return kind, uint64(h.ballot)
}

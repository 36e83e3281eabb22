package raft

import (
	"math"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A message is encoded as its sender's term, its kind, and its fields in order.
// Each kind's handler is in the file of its sub-protocol.
type message interface {
	appendTo(b []byte) []byte
	handle(r *Raft, e envelope) error
}

// Decoders refuse numbers that have no room left to grow.
const (
	maxTerm  Term  = math.MaxInt64
	maxIndex Index = math.MaxInt64
)

const (
	kindPreVoteRequest byte = iota + 1
	kindPreVoteGrant
	kindVoteRequest
	kindVoteGrant
	kindStaleTerm
	kindAppendRequest
	kindAppendAck
	kindAppendRefusal
	kindCommitNotice
	kindHeartbeat
	kindHeartbeatReply
	kindReadRequest
	kindReadReply
	kindSnapshotOffer
	kindTimeoutNow
)

type (
	preVoteRequest struct{ last entryID }
	preVoteGrant   struct{}
	voteRequest    struct {
		last    entryID
		invited bool // by the leader, so loyalty to it is no reason to refuse
	}
	voteGrant struct{}
	// staleTerm tells a node that is behind what the term is.
	staleTerm struct{}

	appendRequest struct {
		prev    entryID
		commit  Index
		entries []entryHead
		batches [][]byte // one for each entry; they travel beside the message
	}
	// appendAck says that the sender's log durably holds last.
	appendAck struct{ last entryID }
	// appendRefusal says that the sender lacks the entry at prev, and that the
	// logs cannot match above hint.
	appendRefusal struct {
		prev Index
		hint entryID
	}
	// commitNotice spreads a commit when there is no append to carry it.
	commitNotice struct{ committed entryID }

	heartbeat struct {
		// commit is an entry that is committed, and that the receiver has
		// acknowledged. Its term is zero if the leader has released it.
		commit entryID
		round  uint64
	}
	heartbeatReply struct {
		round   uint64
		stalled bool // the sender's disk has hung
		first   bool // since the sender started
	}
	readRequest struct{ id uint64 }
	readReply   struct {
		id     uint64
		commit Index
	}
	snapshotOffer struct{ last entryID }
	timeoutNow    struct{}
)

func encode(term Term, m message) []byte {
	return m.appendTo(wire.AppendUint(make([]byte, 0, 32), term))
}

func (preVoteGrant) appendTo(b []byte) []byte { return append(b, kindPreVoteGrant) }
func (voteGrant) appendTo(b []byte) []byte    { return append(b, kindVoteGrant) }
func (staleTerm) appendTo(b []byte) []byte    { return append(b, kindStaleTerm) }
func (timeoutNow) appendTo(b []byte) []byte   { return append(b, kindTimeoutNow) }

func (m preVoteRequest) appendTo(b []byte) []byte {
	return m.last.appendTo(append(b, kindPreVoteRequest))
}

func (m voteRequest) appendTo(b []byte) []byte {
	return wire.AppendBool(m.last.appendTo(append(b, kindVoteRequest)), m.invited)
}

func (m appendRequest) appendTo(b []byte) []byte {
	b = wire.AppendUint(m.prev.appendTo(append(b, kindAppendRequest)), m.commit)
	for _, e := range m.entries {
		b = e.appendTo(b)
	}
	return b
}

func (m appendAck) appendTo(b []byte) []byte { return m.last.appendTo(append(b, kindAppendAck)) }

func (m appendRefusal) appendTo(b []byte) []byte {
	return m.hint.appendTo(wire.AppendUint(append(b, kindAppendRefusal), m.prev))
}

func (m commitNotice) appendTo(b []byte) []byte {
	return m.committed.appendTo(append(b, kindCommitNotice))
}

func (m heartbeat) appendTo(b []byte) []byte {
	return wire.AppendUint(m.commit.appendTo(append(b, kindHeartbeat)), m.round)
}

func (m heartbeatReply) appendTo(b []byte) []byte {
	return wire.AppendBool(wire.AppendBool(wire.AppendUint(append(b, kindHeartbeatReply), m.round), m.stalled), m.first)
}

func (m readRequest) appendTo(b []byte) []byte {
	return wire.AppendWord(append(b, kindReadRequest), m.id)
}

func (m readReply) appendTo(b []byte) []byte {
	return wire.AppendUint(wire.AppendWord(append(b, kindReadReply), m.id), m.commit)
}

func (m snapshotOffer) appendTo(b []byte) []byte {
	return m.last.appendTo(append(b, kindSnapshotOffer))
}

func decode(head []byte, batches [][]byte) (Term, message, error) {
	in := wire.NewReader(head)
	term := Term(in.Uint())
	m := readMessage(in, batches)
	if term == 0 || term > maxTerm {
		in.Fail()
	}
	return term, m, in.Finish()
}

func readMessage(in *wire.Reader, batches [][]byte) message {
	switch in.Byte() {
	case kindPreVoteRequest:
		return preVoteRequest{last: readEntryID(in)}
	case kindPreVoteGrant:
		return preVoteGrant{}
	case kindVoteRequest:
		return voteRequest{last: readEntryID(in), invited: in.Bool()}
	case kindVoteGrant:
		return voteGrant{}
	case kindStaleTerm:
		return staleTerm{}
	case kindAppendRequest:
		m := appendRequest{prev: readEntryID(in), commit: Index(in.Uint()), batches: batches}
		for len(m.entries) < len(batches) && !in.Failed() {
			m.entries = append(m.entries, readEntryHead(in))
		}
		return m
	case kindAppendAck:
		return appendAck{last: readEntryID(in)}
	case kindAppendRefusal:
		return appendRefusal{prev: Index(in.Uint()), hint: readEntryID(in)}
	case kindCommitNotice:
		return commitNotice{committed: readEntryID(in)}
	case kindHeartbeat:
		return heartbeat{commit: entryID{Index(in.Uint()), Term(in.Uint())}, round: in.Uint()}
	case kindHeartbeatReply:
		return heartbeatReply{round: in.Uint(), stalled: in.Bool(), first: in.Bool()}
	case kindReadRequest:
		return readRequest{id: in.Word()}
	case kindReadReply:
		return readReply{id: in.Word(), commit: Index(in.Uint())}
	case kindSnapshotOffer:
		return snapshotOffer{last: readEntryID(in)}
	case kindTimeoutNow:
		return timeoutNow{}
	}
	in.Fail()
	return nil
}

func (id entryID) appendTo(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(b, id.index), id.term)
}

func readEntryID(in *wire.Reader) entryID {
	id := entryID{index: Index(in.Uint()), term: Term(in.Uint())}
	if id.index > maxIndex || (id.index == 0) != (id.term == 0) {
		in.Fail()
	}
	return id
}

func (e entryHead) appendTo(b []byte) []byte {
	b = wire.AppendBool(wire.AppendInt(wire.AppendUint(b, e.term), e.time), e.membership != nil)
	if e.membership != nil {
		b = e.membership.AppendTo(b)
	}
	return b
}

func readEntryHead(in *wire.Reader) entryHead {
	e := entryHead{term: Term(in.Uint()), time: time.Duration(in.Int())}
	if in.Bool() {
		e.membership = new(engine.ReadMembership(in))
	}
	if e.term == 0 {
		in.Fail()
	}
	return e
}

var messageKinds = [...]string{
	kindPreVoteRequest: "pre-vote-request", kindPreVoteGrant: "pre-vote-grant",
	kindVoteRequest: "vote-request", kindVoteGrant: "vote-grant", kindStaleTerm: "stale-term",
	kindAppendRequest: "append", kindAppendAck: "append-ack", kindAppendRefusal: "append-refusal",
	kindCommitNotice: "commit-notice", kindHeartbeat: "heartbeat", kindHeartbeatReply: "heartbeat-reply",
	kindReadRequest: "read-request", kindReadReply: "read-reply",
	kindSnapshotOffer: "snapshot-offer", kindTimeoutNow: "timeout-now",
}

// MessageKinds lists the kinds that PeekMessage can name.
func MessageKinds() []string { return messageKinds[1:] }

// PeekMessage tells an observer, such as the simulator, a message's kind and term.
func PeekMessage(head []byte) (kind string, term uint64) {
	in := wire.NewReader(head)
	term = in.Uint()
	if k := in.Byte(); int(k) < len(messageKinds) {
		kind = messageKinds[k]
	}
	return kind, term
}

package replica

import (
	"fmt"
	"math"
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/crosscheck"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
	"github.com/synod/synod/internal/consensus/transfer"
)

// A frame is encoded as
//
//	cluster(8) from(8) to(8) kind fields... payload
//
// The payload is whatever is large. It is sent from where it lies, uncopied.
// Replica.route names the handler of each kind.
type frame interface {
	encode(b []byte) (fields []byte, payload [][]byte)
}

const (
	kindEnginePacket byte = iota + 1
	kindForward
	kindJoinRequest
	kindJoinResponse
	kindChunkRequest
	kindChunk
	kindBadSnapshot
	kindChangeRequest
	kindLeadershipRequest
	kindPing
	kindPong
	kindAnnounce
	kindRelay
	kindHistoryCheck
	kindResultsQuestion
	kindResultsAnswer
)

var frameKinds = [...]string{
	kindEnginePacket: "engine", kindForward: "forward", kindJoinRequest: "join-request", kindJoinResponse: "join-response",
	kindChunkRequest: "chunk-request", kindChunk: "chunk", kindBadSnapshot: "bad-snapshot",
	kindChangeRequest: "change-request", kindLeadershipRequest: "transfer-request", kindPing: "ping", kindPong: "pong",
	kindAnnounce: "announce", kindRelay: "relay", kindHistoryCheck: "history-check",
	kindResultsQuestion: "results-question", kindResultsAnswer: "results-answer",
}

// maxPacketBatches bounds the batches of one packet, most of which may be empty.
const maxPacketBatches = 1 << 13

// Limits of what a peer may send or ask for, in bytes.
const (
	maxBatch      = apply.MaxCommandSize + apply.MaxCredential + 1<<10
	maxEngineHead = 2 << 20
	maxChunk      = 1 << 20
)

type (
	enginePacket struct {
		head    []byte
		batches [][]byte
		urgent  bool // for the sender's world; it is not encoded
	}
	// forward carries a bundle or a session request to the leader.
	forward struct {
		item   []byte
		urgent bool // as above
	}

	joinRequest struct {
		name string
		// These three are set only by a blank member that is not joining.
		token        uint64
		bootstrapKey uint64
		founder      engine.NodeID
		version      uint64 // see admission.version
		empty        bool   // the sender has neither a vote nor any log
	}
	joinResponse struct {
		bootstrap datadir.Bootstrap
		decided   engine.Membership // the latest that the sender knows
		version   uint64            // zero unless the sender leads
	}

	chunkRequest transfer.Request
	chunk        transfer.Chunk
	badSnapshot  struct{ slot engine.Slot }

	changeRequest struct {
		version engine.Slot
		change  Change
	}
	leadershipRequest struct {
		epoch uint64
		to    engine.NodeID
	}

	ping struct{ number uint64 }
	pong health.Pong

	announce struct{ upgrade.Announcement }
	// A relay tells a member what became of its urgent bundle. The member may be far
	// behind the log, on a slow link or in a long command, and a holder that hears
	// nothing for a TTL gives its lease up. One that is lost is not sent again, as the
	// member will apply the bundle itself.
	relay struct{ apply.Relay }
)

func encodeFrame(e envelope, f frame) [][]byte {
	room := new(struct { // one allocation is enough for most frames
		parts  [2][]byte
		fields [80]byte
	})
	fields, payload := f.encode(wire.AppendWord(wire.AppendWord(wire.AppendWord(room.fields[:0], e.cluster), e.from), e.to))
	return append(append(room.parts[:0], fields), payload...)
}

func (m enginePacket) encode(b []byte) ([]byte, [][]byte) {
	b = wire.AppendCount(wire.AppendBytes(append(b, kindEnginePacket), m.head), len(m.batches))
	for _, batch := range m.batches {
		b = wire.AppendCount(b, len(batch))
	}
	return b, m.batches
}

func (m forward) encode(b []byte) ([]byte, [][]byte) { return append(b, kindForward), [][]byte{m.item} }

func (m joinRequest) encode(b []byte) ([]byte, [][]byte) {
	b = wire.AppendWord(wire.AppendWord(wire.AppendBytes(append(b, kindJoinRequest), m.name), m.token), m.bootstrapKey)
	return wire.AppendBool(wire.AppendUint(wire.AppendWord(b, m.founder), m.version), m.empty), nil
}

func (m joinResponse) encode(b []byte) ([]byte, [][]byte) {
	return wire.AppendUint(m.decided.AppendTo(m.bootstrap.AppendTo(append(b, kindJoinResponse))), m.version), nil
}

func (m chunkRequest) encode(b []byte) ([]byte, [][]byte) {
	return wire.AppendInt(wire.AppendInt(wire.AppendUint(append(b, kindChunkRequest), m.Slot), m.Offset), m.Length), nil
}

func (m chunk) encode(b []byte) ([]byte, [][]byte) {
	return wire.AppendInt(wire.AppendInt(wire.AppendUint(append(b, kindChunk), m.Slot), m.Size), m.Offset), [][]byte{m.Data}
}

func (m badSnapshot) encode(b []byte) ([]byte, [][]byte) {
	return wire.AppendUint(append(b, kindBadSnapshot), m.slot), nil
}

func (m changeRequest) encode(b []byte) ([]byte, [][]byte) {
	b = wire.AppendUint(append(b, kindChangeRequest), m.version)
	for _, peers := range [][]Peer{m.change.Voters, m.change.Learners, m.change.Candidates, m.change.Moves} {
		b = datadir.AppendPeers(b, peers)
	}
	return wire.AppendList(b, m.change.Remove, wire.AppendBytes), nil
}

func (m leadershipRequest) encode(b []byte) ([]byte, [][]byte) {
	return wire.AppendWord(wire.AppendUint(append(b, kindLeadershipRequest), m.epoch), m.to), nil
}

func (m ping) encode(b []byte) ([]byte, [][]byte) {
	return wire.AppendUint(append(b, kindPing), m.number), nil
}

func (m pong) encode(b []byte) ([]byte, [][]byte) {
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(append(b, kindPong), m.Number), m.Epoch), m.Applied)
	return wire.AppendWord(wire.AppendBool(b, m.Stalled), m.Wall), nil
}

func (m announce) encode(b []byte) ([]byte, [][]byte) {
	return m.AppendTo(append(b, kindAnnounce)), nil
}

func (m relay) encode(b []byte) ([]byte, [][]byte) { return m.AppendTo(append(b, kindRelay)), nil }

func decodeFrame(b []byte) (envelope, frame, error) {
	in := wire.NewReader(b)
	e := envelope{cluster: in.Word(), from: engine.NodeID(in.Word()), to: engine.NodeID(in.Word())}
	f := readFrame(in)
	if in.Finish() != nil || e.from == 0 {
		return e, nil, fmt.Errorf("it sent a frame with a %w", wire.ErrMalformed)
	}
	return e, f, nil
}

func readFrame(in *wire.Reader) frame {
	switch in.Byte() {
	case kindEnginePacket:
		return readEnginePacket(in)
	case kindForward:
		return forward{item: readPayload(in, maxBatch)}
	case kindJoinRequest:
		return joinRequest{name: in.Text(), token: in.Word(), bootstrapKey: in.Word(), founder: engine.NodeID(in.Word()), version: in.Uint(), empty: in.Bool()}
	case kindJoinResponse:
		return joinResponse{bootstrap: datadir.ReadBootstrap(in), decided: engine.ReadMembership(in), version: in.Uint()}
	case kindChunkRequest:
		return chunkRequest{Slot: engine.Slot(in.Uint()), Offset: readInt(in, 0, math.MaxInt64/2), Length: readInt(in, 1, maxChunk)}
	case kindChunk:
		m := chunk{Slot: engine.Slot(in.Uint()), Size: readInt(in, 1, math.MaxInt64/2)}
		m.Offset = readInt(in, 0, m.Size-1)
		m.Data = readPayload(in, min(maxChunk, m.Size-m.Offset))
		return m
	case kindBadSnapshot:
		return badSnapshot{slot: engine.Slot(in.Uint())}
	case kindChangeRequest:
		return changeRequest{version: engine.Slot(in.Uint()), change: Change{
			Voters: datadir.ReadPeers(in), Learners: datadir.ReadPeers(in), Candidates: datadir.ReadPeers(in), Moves: datadir.ReadPeers(in),
			Remove: wire.ReadList(in, engine.MaxMembers, in.Text),
		}}
	case kindLeadershipRequest:
		return leadershipRequest{epoch: in.Uint(), to: engine.NodeID(in.Word())}
	case kindAnnounce:
		return announce{upgrade.ReadAnnouncement(in)}
	case kindRelay:
		return relay{apply.ReadRelay(in)}
	case kindHistoryCheck:
		return readHistoryCheck(in)
	case kindResultsQuestion:
		return resultsQuestion{crosscheck.ReadQuestion(in)}
	case kindResultsAnswer:
		return resultsAnswer{crosscheck.ReadAnswer(in)}
	case kindPing:
		return ping{number: in.Uint()}
	case kindPong:
		return pong{Number: in.Uint(), Epoch: in.Uint(), Applied: engine.Slot(in.Uint()), Stalled: in.Bool(), Wall: in.Word()}
	}
	in.Fail()
	return nil
}

func readInt(in *wire.Reader, least, most int64) int64 {
	v := in.Int()
	if v < least || v > most {
		in.Fail()
	}
	return v
}

func readPayload(in *wire.Reader, most int64) []byte {
	if in.Len() == 0 || int64(in.Len()) > most {
		in.Fail()
	}
	return in.Take(in.Len())
}

func readEnginePacket(in *wire.Reader) enginePacket {
	m := enginePacket{head: in.Bytes()}
	count := in.CountUpTo(maxPacketBatches)
	sizes := slices.Grow(make([]int, 0, 8), count)
	for i := range count {
		if sizes = append(sizes, in.Count(1)); sizes[i] > maxBatch {
			in.Fail()
		}
	}
	if len(m.head) > maxEngineHead {
		in.Fail()
	}
	m.batches = make([][]byte, len(sizes))
	for i, size := range sizes {
		m.batches[i] = in.Take(size)
	}
	return m
}

// FrameInfo is what an observer, such as the simulator, can tell of a frame.
type FrameInfo struct {
	Kind     string
	From, To engine.NodeID
	// EngineHead is the engine's part, if Kind is "engine".
	EngineHead []byte
	// Fields is what follows the kind of any other frame.
	Fields []byte
}

// Peek describes a frame without decoding all of it.
func Peek(frame []byte) FrameInfo {
	in := wire.NewReader(frame)
	in.Word()
	info := FrameInfo{From: engine.NodeID(in.Word()), To: engine.NodeID(in.Word())}
	kind := in.Byte()
	if int(kind) < len(frameKinds) {
		info.Kind = frameKinds[kind]
	}
	if kind == kindEnginePacket {
		info.EngineHead = in.Bytes()
	} else {
		info.Fields = in.Take(in.Len())
	}
	return info
}

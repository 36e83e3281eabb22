package paxos

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
	"github.com/synod/synod/internal/consensus/engine"
)

// stages take a node through each role in turn.
var stages = []struct {
	enter   func(*node)
	reached func(*node) bool
}{
	{ // a follower
		func(n *node) { n.hear(2, header{ballot: 1, decided: 1}, acceptOf(1, chainStart(1, 0), batch(1, 0))) },
		func(n *node) bool { return n.following != nil },
	},
	{ // in phase 1
		(*node).prepare,
		func(n *node) bool { return n.candidate != nil && n.promised == 2 },
	},
	{ // a leader that lacks a value
		func(n *node) { n.hear(2, header{ballot: 2}, promise{[]report{{3, 1, 1}}}) },
		func(n *node) bool { return n.leading != nil && n.leading.takeover != nil },
	},
	{ // a leader that has released its log
		func(n *node) {
			n.hear(2, header{ballot: 2}, values{runOf(3, batch(1, 0))})
			for _, id := range []engine.NodeID{2, 3, 4} {
				n.hear(id, header{ballot: 2}, accepted{through: 4})
			}
			n.hear(2, header{ballot: 2}, accepted{through: 4})
			n.takeSnapshot()
		},
		func(n *node) bool { return n.log.base == 4 },
	},
	{ // a leader that has proposed a stop
		func(n *node) { n.Reconfigure(n.now, engine.Membership{Voters: members(1, 4)}) },
		func(n *node) bool { return n.leading.change != nil },
	},
	{ // a leader that is transferring its leadership
		func(n *node) { n.Transfer(n.now, 2) },
		func(n *node) bool { return n.leading.Transferring() },
	},
	{ // in phase 1 of the next era
		func(n *node) { n.hear(3, header{ballot: 2}, accepted{through: 5}) },
		func(n *node) bool { return n.candidate != nil && n.log.era == 5 },
	},
}

func nodeAt(t testing.TB, stage int) *node {
	n := newNode(t)
	for i, s := range stages[:stage+1] {
		s.enter(n)
		if n.pass(0); !s.reached(n) {
			t.Fatalf("stage %d was not reached", i)
		}
	}
	return n
}

var sampleMessages = []message{
	refusal{}, valueRequest{1, 9}, values{runOf(2, batch(1, 0), batch(1, 5))}, snapshotOffer{9}, progress{},
	preVoteRequest{}, preVoteGrant{}, prepare{true}, promise{[]report{{6, 1, 1}, {8, 2, 1}}},
	acceptOf(2, batch(1, 0), chainStart(2, 5), stopAt(4, 2)), acceptOf(6, Value{Origin: 2}),
	accepted{1, 7, 4, []span{{6, 7}}}, chosen{}, heartbeat{1, 1}, heartbeatReply{round: 1}, readRequest{7}, readReply{7}, timeoutNow{},
}

func FuzzDecode(f *testing.F) {
	for _, m := range sampleMessages {
		f.Add(encode(header{2, 1, 3}, m), uint16(len(batchesOf(m))))
	}
	f.Add(encode(header{ballot: 2}, acceptOf(1)), uint16(60_000))
	f.Add(encode(header{ballot: 2}, acceptOf(1, Value{Kind: Change + 1, Origin: 1})), uint16(1))
	f.Add(encode(header{ballot: 2, decided: 6}, promise{[]report{{6, 1, 1}}}), uint16(0))
	f.Fuzz(func(t *testing.T, head []byte, count uint16) {
		batches := make([][]byte, count)
		PeekMessage(head)
		// A value of three bytes takes 32 in memory, in a slice that grows.
		allocs.AtMost(t, 64, len(head), func() {
			if h, m, err := decode(head, batches); err == nil && !bytes.Equal(encode(h, m), head) {
				t.Fatalf("%x was accepted, but is encoded as %x", head, encode(h, m))
			}
		})
		if h, m, err := decode(head, batches); err == nil && !makesSense(h, m) {
			t.Fatalf("%x was accepted as %+v with %+v, which no node sends", head, m, h)
		}
	})
}

// makesSense is what a node takes for granted of a message that has been decoded.
func makesSense(h header, m message) bool {
	var carried []Value
	switch m := m.(type) {
	case accept:
		carried = m.values
	case values:
		carried = m.values
	case promise:
		return !slices.ContainsFunc(m.reports, func(r report) bool {
			return r.accepted == 0 || r.slot <= h.decided || r.slot-h.decided > engine.MaxOpenSlots
		})
	}
	return !slices.ContainsFunc(carried, func(v Value) bool {
		return v.Origin == 0 || v.Kind > Change || (v.Kind == Change) != (v.Membership != nil)
	})
}

func FuzzReadRecord(f *testing.F) {
	for _, record := range nodeAt(f, len(stages)-1).records {
		f.Add(record.Head)
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		if r, err := ReadRecord(head); err == nil && !bytes.Equal(r.encode(), head) {
			t.Fatalf("%x was accepted, but is encoded as %x", head, r.encode())
		}
	})
}

// A script is a run of steps: sender, number of batches, what happens next, head.
func scriptOf(from byte, h header, m message, next byte) []byte {
	return wire.AppendBytes([]byte{from, byte(len(batchesOf(m))), next}, encode(h, m))
}

func (n *node) play(in *wire.Reader) {
	from, batches, next, head := engine.NodeID(2+in.Byte()%4), make([][]byte, in.Byte()%8), in.Byte(), in.Bytes()
	promised, decided := n.promised, n.log.decided()
	_ = n.Receive(n.now, from, head, batches) // it may be refused
	switch {
	case next%4 == 1 && n.Status().Accepting:
		n.Propose(n.now, []byte("batch"))
	case next%4 == 2:
		n.Barrier(n.now, uint64(in.Len()+1))
	case next%4 == 3:
		n.takeSnapshot()
	}
	n.pass(time.Duration(next/4) * timeout / 16)
	if n.promised < promised || n.log.decided() < decided {
		n.t.Fatalf("ballot %d and slot %d became %d and %d", promised, decided, n.promised, n.log.decided())
	}
}

// No messages make a node panic, go back, or write what it cannot recover from.
func FuzzReceive(f *testing.F) {
	for stage := range stages {
		var all []byte
		for i, m := range sampleMessages {
			f.Add(byte(stage), scriptOf(byte(i), header{ballot: 2 + Ballot(i%2), decided: Slot(i % 5)}, m, byte(i)))
			all = append(all, scriptOf(byte(i), header{ballot: 2, decided: Slot(stage % 5)}, m, byte(i*stage))...)
		}
		f.Add(byte(stage), all)
	}
	f.Fuzz(func(t *testing.T, stage byte, script []byte) {
		n := nodeAt(t, int(stage)%len(stages))
		for in := wire.NewReader(script); in.Len() > 0; {
			n.play(in)
		}
		n.saveState()
		n.pass(0)
		state := func() []any {
			return []any{n.header(), n.promisedTo, n.log.position, n.log.membership, n.reportsAbove(0)}
		}
		before := state()
		if n.mustRestart(); !reflect.DeepEqual(state(), before) {
			t.Fatalf("%+v came back as %+v", before, state())
		}
	})
}

// Any records are either refused, or give a node that runs.
func FuzzReplay(f *testing.F) {
	for stage := range stages {
		n := nodeAt(f, stage)
		var records []byte
		for _, record := range n.records {
			records = wire.AppendBytes(records, record.Head)
		}
		f.Add(records, uint8(n.snapshot), stage%2 == 0)
	}
	f.Fuzz(func(t *testing.T, records []byte, slot uint8, alone bool) {
		n := newNode(t)
		if n.snapshotMeta.Slot = Slot(slot); alone {
			n.snapshotMeta.Membership = engine.Membership{Voters: members(1)}
		}
		for in := wire.NewReader(records); in.Len() > 0; {
			n.records = append(n.records, engine.Record{Head: in.Bytes()})
		}
		var err error
		// A record of seven bytes makes an entry of 128.
		allocs.AtMost(t, 48, len(records), func() { err = n.restart() })
		if err == nil {
			n.pass(2 * timeout)
			n.takeSnapshot()
			n.pass(timeout)
		}
	})
}

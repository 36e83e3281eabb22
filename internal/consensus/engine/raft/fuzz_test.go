package raft

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
	"github.com/synod/synod/internal/consensus/engine"
)

const timeout = 100 * time.Millisecond

var (
	founders = engine.Membership{Voters: members(1, 2, 3), Learners: members(4)}
	halfMade = engine.Membership{Since: 4, Voters: members(1, 4), Outgoing: members(1, 2, 3)}
)

// A node is member 1, with what its replica would do for it.
type node struct {
	*Raft
	t            testing.TB
	now          process.Time
	snapshotMeta engine.SnapshotMeta
	journal      []engine.Record
}

func newRaft() *Raft {
	return New(engine.Config{
		Self: 1, Out: new(engine.Output), Rand: rand.New(rand.NewPCG(1, 1)),
		ElectionTimeout: timeout, HeartbeatInterval: timeout / 5, StallTimeout: 8 * timeout, WindowBytes: 1 << 10, PacketBytes: 1 << 10,
	}).(*Raft)
}

func restart(journal []engine.Record, from engine.SnapshotMeta) (*Raft, error) {
	r := newRaft()
	for _, record := range journal {
		r.out.LastWrite++
		if err := r.Replay(r.out.LastWrite, record.Head, len(record.Batch)); err != nil {
			return nil, err
		}
	}
	return r, r.Start(0, from)
}

// pass lets time pass and the disk catch up, and checks the node's output.
func (n *node) pass(d time.Duration) {
	n.now = n.now.Add(d)
	n.Poll(n.now)
	n.Durable(n.now, n.out.LastWrite)
	n.Poll(n.now)
	for slot := n.snapshotMeta.Slot + 1; slot <= n.Status().Decided; slot++ {
		if write := n.Decision(slot).Write; write == 0 || write > n.out.LastWrite {
			n.t.Fatalf("slot %d is in record %d of %d", slot, write, n.out.LastWrite)
		}
	}
	n.journal = append(n.journal, n.out.Records...)
	n.out.Reset()
}

func (n *node) hear(from engine.NodeID, term Term, m message) {
	request, _ := m.(appendRequest)
	if err := n.Receive(n.now, from, encode(term, m), request.batches); err != nil {
		n.t.Fatal(err)
	}
	n.pass(0)
}

func (n *node) takeSnapshot() {
	for n.snapshotMeta.Slot < n.commit {
		d := n.Decision(n.snapshotMeta.Slot + 1)
		if n.snapshotMeta.Position = d.Position; d.Membership != nil {
			n.snapshotMeta.Membership = *d.Membership
		}
	}
	n.Snapshotted(n.now, n.snapshotMeta)
}

func appendOf(prev entryID, commit Index, entries ...entryHead) appendRequest {
	return appendRequest{prev: prev, commit: commit, entries: entries, batches: make([][]byte, len(entries))}
}

// stages take a node through each role in turn.
var stages = []struct {
	enter   func(*node)
	reached func(*node) bool
}{
	{ // a follower
		func(n *node) { n.hear(2, 1, appendOf(entryID{}, 1, entryHead{term: 1}, entryHead{term: 1})) },
		func(n *node) bool { return n.following != nil },
	},
	{ // asking for pre-votes
		func(n *node) { n.pass(2 * timeout) },
		func(n *node) bool { return n.candidate != nil && n.term == 1 },
	},
	{ // a candidate
		func(n *node) { n.hear(2, 2, preVoteGrant{}) },
		func(n *node) bool { return n.candidate != nil && n.term == 2 },
	},
	{ // a new leader
		func(n *node) { n.hear(2, 2, voteGrant{}) },
		func(n *node) bool { return n.leading != nil },
	},
	{ // a leader that has released its log
		func(n *node) {
			for _, id := range []engine.NodeID{2, 3, 4} {
				n.hear(id, 2, appendAck{entryID{3, 2}})
			}
			n.takeSnapshot()
		},
		func(n *node) bool { return n.log.base.index == 3 },
	},
	{ // a leader of a joint membership
		func(n *node) { n.Reconfigure(n.now, engine.Membership{Voters: halfMade.Voters}) },
		func(n *node) bool { return n.log.membership().Joint() },
	},
	{ // a leader that is transferring its leadership
		func(n *node) { n.Transfer(n.now, 4) },
		func(n *node) bool { return n.leading.Transferring() },
	},
}

func nodeAt(t testing.TB, stage int) *node {
	n := &node{t: t, snapshotMeta: engine.SnapshotMeta{Membership: founders}}
	n.Raft, _ = restart(nil, n.snapshotMeta)
	for i, s := range stages[:stage+1] {
		s.enter(n)
		if n.pass(0); !s.reached(n) {
			t.Fatalf("stage %d was not reached", i)
		}
	}
	return n
}

var sampleMessages = []message{
	preVoteRequest{entryID{9, 2}}, preVoteGrant{}, voteRequest{entryID{9, 2}, true}, voteGrant{}, staleTerm{},
	appendOf(entryID{1, 1}, 3, entryHead{term: 2}, entryHead{term: 2}, entryHead{term: 2, time: 5, membership: &halfMade}),
	appendOf(entryID{3, 2}, 4, entryHead{term: 2, membership: &halfMade}),
	appendAck{entryID{3, 2}}, appendAck{entryID{4, 2}}, appendRefusal{2, entryID{1, 1}}, commitNotice{entryID{2, 1}},
	heartbeat{commit: entryID{2, 1}, round: 1}, heartbeatReply{round: 1}, readRequest{7}, readReply{7, 2}, snapshotOffer{entryID{9, 2}}, timeoutNow{},
}

func FuzzDecode(f *testing.F) {
	for _, m := range sampleMessages {
		request, _ := m.(appendRequest)
		f.Add(encode(2, m), uint16(len(request.batches)))
	}
	f.Add(encode(2, appendOf(entryID{}, 0)), uint16(60_000))
	f.Fuzz(func(t *testing.T, head []byte, count uint16) {
		batches := make([][]byte, count)
		PeekMessage(head)
		// An entry of three bytes takes 24 in memory, in a slice that grows.
		allocs.AtMost(t, 48, len(head), func() {
			if term, m, err := decode(head, batches); err == nil && !bytes.Equal(encode(term, m), head) {
				t.Fatalf("%x was accepted, but is encoded as %x", head, encode(term, m))
			}
		})
	})
}

// A script is a run of steps: sender, number of batches, what happens next, head.
func scriptOf(from byte, term Term, m message, next byte) []byte {
	request, _ := m.(appendRequest)
	return wire.AppendBytes([]byte{from, byte(len(request.batches)), next}, encode(term, m))
}

func (n *node) play(in *wire.Reader) {
	from, batches, next, head := engine.NodeID(2+in.Byte()%4), make([][]byte, in.Byte()%8), in.Byte(), in.Bytes()
	term, commit := n.term, n.commit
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
	if n.term < term || n.commit < commit {
		n.t.Fatalf("term %d and commit %d became %d and %d", term, commit, n.term, n.commit)
	}
}

// No messages make a node panic, go back, or write what it cannot recover from.
func FuzzReceive(f *testing.F) {
	for stage := range stages {
		var all []byte
		for i, m := range sampleMessages {
			f.Add(byte(stage), scriptOf(byte(i), 2+Term(i%2), m, byte(i)))
			all = append(all, scriptOf(byte(i), 2, m, byte(i*stage))...)
		}
		f.Add(byte(stage), all)
	}
	f.Fuzz(func(t *testing.T, stage byte, script []byte) {
		n := nodeAt(t, int(stage)%len(stages))
		// A step of four bytes can set off a round of heartbeats.
		allocs.AtMost(t, 512, len(script), func() {
			for in := wire.NewReader(script); in.Len() > 0; {
				n.play(in)
			}
		})
		again, err := restart(n.journal, n.snapshotMeta)
		if err != nil {
			t.Fatal(err)
		}
		if again.term != n.term || again.vote != n.vote || again.log.last() != n.log.last() {
			t.Fatalf("term %d, vote %d, last %v came back as %d, %d, %v", n.term, n.vote, n.log.last(), again.term, again.vote, again.log.last())
		}
	})
}

// Any records are either refused, or give a node that runs.
func FuzzReplay(f *testing.F) {
	for stage := range stages {
		n := nodeAt(f, stage)
		n.Snapshotted(0, engine.SnapshotMeta{Position: engine.Position{Slot: Index(stage % 2 * 9), EngineState: engineStateOf(3)}})
		var records []byte
		for _, record := range append(n.journal, n.out.Records...) {
			records = wire.AppendBytes(records, record.Head)
		}
		f.Add(records, uint8(n.snapshot.index), uint8(n.snapshot.term), stage%2 == 0)
	}
	f.Fuzz(func(t *testing.T, records []byte, slot, term uint8, alone bool) {
		n := &node{t: t, snapshotMeta: engine.SnapshotMeta{Membership: founders}}
		if alone {
			n.snapshotMeta.Membership = engine.Membership{Voters: members(1)}
		}
		if slot != 0 && term != 0 {
			n.snapshotMeta.Position = engine.Position{Slot: Index(slot), EngineState: engineStateOf(Term(term))}
		}
		for in := wire.NewReader(records); in.Len() > 0; {
			n.journal = append(n.journal, engine.Record{Head: in.Bytes()})
		}
		var err error
		allocs.AtMost(t, 48, len(records), func() { n.Raft, err = restart(n.journal, n.snapshotMeta) })
		if err == nil {
			n.pass(2 * timeout)
			n.takeSnapshot()
			n.pass(timeout)
		}
	})
}

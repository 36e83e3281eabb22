package paxos

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

const timeout = 100 * time.Millisecond

var founders = engine.Membership{Voters: members(1, 2, 3), Learners: members(4)}

func members(ids ...engine.NodeID) (list []engine.Member) {
	for _, id := range ids {
		list = append(list, engine.Member{ID: id})
	}
	return list
}

// A node is member 1, with what its replica would do for it.
type node struct {
	*Paxos
	t            testing.TB
	now          process.Time
	snapshotMeta engine.SnapshotMeta
	records      []engine.Record
	sent         []engine.Packet // by the last pass
}

func newNode(t testing.TB) *node {
	n := &node{t: t, snapshotMeta: engine.SnapshotMeta{Membership: founders}}
	n.mustRestart()
	return n
}

func (n *node) restart() error {
	n.Paxos = New(engine.Config{
		Self: 1, Out: new(engine.Output), Rand: rand.New(rand.NewPCG(1, 1)),
		ElectionTimeout: timeout, HeartbeatInterval: timeout / 5, StallTimeout: 8 * timeout, WindowBytes: 4 << 10,
		PacketBytes: 4 << 10, OpenSlots: engine.MaxOpenSlots,
	}).(*Paxos)
	for _, record := range n.records {
		n.out.LastWrite++
		if err := n.Replay(n.out.LastWrite, record.Head, len(record.Batch)); err != nil {
			return err
		}
	}
	return n.Start(n.now, n.snapshotMeta)
}

func (n *node) mustRestart() {
	n.t.Helper()
	if err := n.restart(); err != nil {
		n.t.Fatal(err)
	}
}

// pass lets time pass and the disk catch up, and checks the node's output.
func (n *node) pass(d time.Duration) {
	n.now = n.now.Add(d)
	n.Poll(n.now)
	for n.disk.Durable < n.out.LastWrite {
		n.Durable(n.now, n.out.LastWrite)
		n.Poll(n.now)
	}
	for slot := n.snapshotMeta.Slot + 1; slot <= n.Status().Decided; slot++ {
		if write := n.Decision(slot).Write; write == 0 || write > n.out.LastWrite {
			n.t.Fatalf("slot %d is in record %d of %d", slot, write, n.out.LastWrite)
		}
	}
	n.records, n.sent = append(n.records, n.out.Records...), append(n.sent[:0], n.out.Packets...)
	n.out.Reset()
}

func batchesOf(m message) [][]byte {
	switch m := m.(type) {
	case accept:
		return m.batches
	case values:
		return m.batches
	}
	return nil
}

func (n *node) hear(from engine.NodeID, h header, m message) {
	n.t.Helper()
	if err := n.Receive(n.now, from, encode(h, m), batchesOf(m)); err != nil {
		n.t.Fatal(err)
	}
	n.pass(0)
}

// said returns the messages of one type that the last pass sent to a peer.
func said[M message](n *node, to engine.NodeID) (found []M) {
	for _, p := range n.sent {
		_, m, err := decode(p.Head, make([][]byte, len(p.Batches)))
		if err != nil {
			n.t.Fatal(err)
		}
		if m, ok := m.(M); ok && p.To == to {
			found = append(found, m)
		}
	}
	return found
}

// prepare has the node start the next ballot.
func (n *node) prepare() {
	n.pass(2 * timeout)
	h := n.header()
	h.ballot++
	n.hear(2, h, preVoteGrant{})
}

func (n *node) takeSnapshot() {
	for n.snapshotMeta.Slot < n.log.decided() {
		d := n.Decision(n.snapshotMeta.Slot + 1)
		if n.snapshotMeta.Position = d.Position; d.Membership != nil {
			n.snapshotMeta.Membership = *d.Membership
		}
	}
	n.Snapshotted(n.now, n.snapshotMeta)
}

func runOf(first Slot, values ...Value) run {
	return run{first: first, values: values, batches: make([][]byte, len(values))}
}

func acceptOf(first Slot, values ...Value) accept { return accept{run: runOf(first, values...)} }

func chainStart(origin Ballot, stamp time.Duration) Value {
	return Value{Kind: ChainStart, Origin: origin, Stamp: stamp}
}

func batch(origin Ballot, stamp time.Duration) Value {
	return Value{Kind: Batch, Origin: origin, Stamp: stamp}
}

func stopAt(slot Slot, origin Ballot) Value {
	return Value{Kind: Change, Origin: origin, Membership: &engine.Membership{Since: slot, Voters: members(1, 4), Outgoing: founders.Voters}}
}

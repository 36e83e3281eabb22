package pbft

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

const (
	beat       = 20 * time.Millisecond
	batchBytes = 1 << 10
)

// testSigner takes any signature for the traitor's, so a fuzzer can lie at will.
type testSigner struct{ name, traitor string }

func (n testSigner) Sign(m []byte) (s engine.Signature) {
	sum := sha256.Sum256(append([]byte(n.name), m...))
	copy(s[:], sum[:])
	return s
}

func (n testSigner) Verify(voter string, m []byte, s engine.Signature) bool {
	return voter == n.traitor || testSigner{name: voter}.Sign(m) == s
}

func (testSigner) Vet([]byte) error { return nil }

// A rig runs four voters with instant disks and an instant network.
type rig struct {
	now     process.Time
	voters  []engine.Member
	nodes   []*PBFT
	records [4][]engine.Record
	faults  []engine.Fault
	down    [4]bool
	carried []delivery
	// fetching says who has asked its replica to fetch a snapshot.
	fetching [4]bool
	// A primary proposes the time, padded to batchSize, unless the rig is idle.
	batchSize int
	idle      bool
	// tamper, if set, may alter a delivery, and reports whether it is made.
	tamper func(*delivery) bool
}

type delivery struct {
	from, to int
	head     []byte
	batches  [][]byte
}

func newRig(t testing.TB, traitor int) *rig {
	g := new(rig)
	for _, name := range []string{"0", "1", "2", "3"} {
		g.voters = append(g.voters, engine.Member{ID: 1<<32 | engine.NodeID(engine.HashName(name)), Name: name})
	}
	for i := range g.voters {
		g.nodes = append(g.nodes, g.start(t, i, traitor))
	}
	g.pass(2)
	return g
}

// start returns a voter whose journal holds these records.
func (g *rig) start(t testing.TB, i, traitor int, records ...message.Message) *PBFT {
	return g.startAs(t, g.voters[i].ID, i, traitor, records...)
}

// startAs is start for any incarnation of the voter.
func (g *rig) startAs(t testing.TB, self engine.NodeID, i, traitor int, records ...message.Message) *PBFT {
	p := New(engine.Config{
		Self: self, Out: &engine.Output{LastWrite: engine.WriteSeq(len(records))}, Signer: testSigner{g.voters[i].Name, fmt.Sprint(traitor)},
		ElectionTimeout: 5 * beat, HeartbeatInterval: beat, WindowBytes: 4 << 10, BatchBytes: batchBytes,
	}).(*PBFT)
	for n, record := range records {
		if err := p.Replay(engine.WriteSeq(n+1), message.Encode(record), 0); err != nil {
			t.Fatal(err)
		}
	}
	if err := p.Start(0, engine.SnapshotMeta{Membership: engine.Membership{Voters: g.voters}}); err != nil {
		t.Fatal(err)
	}
	return p
}

func signatureOf(voter message.Voter, s message.Statement) engine.Signature {
	return testSigner{name: fmt.Sprint(voter)}.Sign(s.Bytes())
}

func certificateOf(s message.Statement, voters ...message.Voter) message.Certificate {
	cert := message.Certificate{Statement: s}
	for _, voter := range voters {
		cert.Votes = append(cert.Votes, message.Vote{Voter: voter, Signature: signatureOf(voter, s)})
	}
	return cert
}

// is reports whether a delivery holds an M.
func is[M message.Message](d *delivery) bool {
	m, _ := message.Decode(d.head)
	_, ok := m.(M)
	return ok
}

// say delivers a message, and returns what its receiver blames the sender for.
func (g *rig) say(from, to int, m message.Message) (faults []engine.FaultKind) {
	out := g.nodes[to].out
	known := len(out.Faults)
	g.deliver(delivery{from: from, to: to, head: message.Encode(m)})
	for _, f := range out.Faults[known:] {
		if f.By == g.voters[from].ID {
			faults = append(faults, f.Kind)
		}
	}
	return faults
}

// endView takes some voters out of a view, and tells the others nothing.
func (g *rig) endView(view message.View, voters ...int) {
	for _, i := range voters {
		g.say((i+1)%4, i, message.Grounds{Certificate: certificateOf(message.Complaint{View: view}.Statement(), 2, 3)})
	}
}

func (g *rig) deliver(d delivery) {
	_ = g.nodes[d.to].Receive(g.now, g.voters[d.from].ID, d.head, d.batches) // an error only ends a connection
}

// drain returns what a node sends, once its disk has caught up.
func (g *rig) drain(i int) (sent []delivery) {
	p := g.nodes[i]
	for again := true; again; again = p.journal.durable < p.out.LastWrite {
		p.Durable(g.now, p.out.LastWrite)
		p.Poll(g.now)
	}
	g.records[i], g.faults = append(g.records[i], p.out.Records...), append(g.faults, p.out.Faults...)
	g.fetching[i] = g.fetching[i] || p.out.Certified != nil
	for _, packet := range p.out.Packets {
		d := delivery{from: i, head: packet.Head, to: slices.IndexFunc(g.voters, func(v engine.Member) bool { return v.ID.SameName(packet.To) })}
		for _, write := range packet.Batches {
			d.batches = append(d.batches, g.records[i][write-1].Batch)
		}
		sent = append(sent, d)
	}
	p.out.Reset()
	return sent
}

// pass lets so many heartbeats go by, in each of which a primary proposes.
func (g *rig) pass(beats int) {
	for range beats {
		g.now = g.now.Add(beat)
		for _, p := range g.nodes {
			if !g.idle && p.Status().Accepting {
				p.Propose(g.now, fmt.Appendf(nil, "%*d", g.batchSize, g.now))
			}
		}
		for range 5 {
			for i := range g.nodes {
				for _, d := range g.drain(i) {
					if !g.down[d.from] && !g.down[d.to] && (g.tamper == nil || g.tamper(&d)) {
						g.carried = append(g.carried, d)
						g.deliver(d)
					}
				}
			}
		}
	}
}

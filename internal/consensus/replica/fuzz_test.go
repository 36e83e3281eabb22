package replica

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine/raft"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/snapshot"
	"github.com/synod/synod/internal/sim/simdisk"
)

const beat = 20 * time.Millisecond

type stateless struct{}

func (stateless) Apply(machine.Command) []byte { return nil }
func (stateless) Freeze() io.WriterTo          { return bytes.NewReader(nil) }
func (stateless) Restore(io.Reader) error      { return nil }

// A rig runs up to four members with instant disks and an instant network.
type rig struct {
	now      process.Time
	replicas []*Replica
	disks    []*simdisk.Disk
	halts    [4]error
	inFlight []delivery
	down     [4]bool
	carried  []delivery
}

type delivery struct {
	from, to int
	frame    []byte
}

func newRig() *rig { return rigOf("abc", func(*Config) {}) }

func rigOf(names string, adjust func(*Config)) *rig {
	g, all, limits := new(rig), peers(names), DefaultLimits()
	limits.Calls, limits.ProposalBytes, limits.BatchBytes, limits.WindowBytes, limits.CarryBytes = 8, 4<<10, 1<<10, 4<<10, 0
	limits.CacheBytes, limits.SegmentBytes, limits.SnapshotBytes, limits.ChunkBytes = 256, 4<<10, 1<<10, 128
	for i, self := range all {
		random := rand.New(rand.NewPCG(uint64(i), 1))
		g.disks = append(g.disks, simdisk.New(random))
		cfg := Config{
			Self: self, Peers: all, Machine: stateless{}, EngineName: "raft", NewEngine: raft.New, Rand: random,
			ElectionTimeout: 5 * beat, HeartbeatInterval: beat, Urgent: func(cmd []byte) bool { return string(cmd) == "urgent" },
			Limits: limits, ComparedSlots: 64,
		}
		adjust(&cfg)
		g.replicas = append(g.replicas, New(cfg))
	}
	return g
}

// turn gives a member some events, and then the results of its jobs.
func (g *rig) turn(i int, events ...process.Event) {
	for first := true; g.halts[i] == nil && (first || len(events) > 0); first = false {
		var out process.Effects
		for _, e := range events {
			g.replicas[i].Handle(g.now, e, &out)
		}
		g.replicas[i].Flush(g.now, &out)
		g.halts[i], events = out.Halt, nil
		for _, s := range out.Sends {
			if to := slices.IndexFunc(g.replicas, func(r *Replica) bool { return r.cfg.Self.Addr == s.To }); to >= 0 {
				g.inFlight = append(g.inFlight, delivery{i, to, slices.Concat(s.Parts...)})
			}
		}
		for _, job := range out.Jobs {
			if result := job.Run(g.disks[i]); result != nil {
				events = append(events, result)
			}
		}
	}
}

func (g *rig) deliver(d delivery) {
	sender := &g.replicas[d.from].cfg
	m := process.Message{From: sender.Self.Addr, Frame: d.frame}
	if sender.Keyring != nil {
		m.Name, m.Key = sender.Self.Name, sender.Keyring.Key()
	}
	g.turn(d.to, m)
}

// pass lets so many heartbeats go by.
func (g *rig) pass(beats int) {
	for range beats {
		g.now = g.now.Add(beat)
		for i := range g.replicas {
			g.turn(i)
		}
		for hops := 0; hops < 20 && len(g.inFlight) > 0; hops++ {
			arriving := g.inFlight
			g.inFlight = nil
			for _, d := range arriving {
				if !g.down[d.from] && !g.down[d.to] {
					g.carried = append(g.carried, d)
					g.deliver(d)
				}
			}
		}
	}
}

// story takes a cluster through its life, one chapter at a time.
var story = []func(*rig){
	func(g *rig) { g.pass(1) },  // all are blank
	func(g *rig) { g.pass(40) }, // one leads
	func(g *rig) { // c misses a snapshot's worth
		g.turn(0, &LeadershipTransfer{To: "a"})
		g.pass(1)
		g.down[2] = true
		for range 3 {
			g.turn(1, &Proposal{ID: "id", Command: make([]byte, 900)}, &Read{})
			g.pass(6)
		}
	},
	func(g *rig) { // c fetches it
		g.down[2] = false
		g.pass(5)
	},
	func(g *rig) {
		g.turn(2, &Reconfiguration{Change: Change{Learners: peers("cd")}}, &LeadershipTransfer{To: "b"}, &Proposal{Command: []byte("urgent")})
		g.pass(5)
	},
}

func rigAfter(chapters int) *rig {
	g := newRig()
	for _, chapter := range story[:chapters] {
		chapter(g)
	}
	return g
}

// samples calls add with one real frame of each kind and chapter. The story
// always goes the same way, so they fit a rig that has come as far.
func samples(f *testing.F, add func(chapters int, d delivery)) {
	g, kinds := newRig(), map[string]bool{}
	for i, chapter := range story {
		g.carried = nil
		chapter(g)
		last := g.carried[len(g.carried)-1]
		e, _, _ := decodeFrame(last.frame)
		last.frame = slices.Concat(encodeFrame(e, badSnapshot{slot: g.replicas[last.to].snapshots.files.Newest.Slot})...)
		seen := map[string]bool{}
		for _, d := range append(g.carried, last) {
			info := Peek(d.frame)
			if message, _ := raft.PeekMessage(info.EngineHead); !seen[info.Kind+message] {
				seen[info.Kind+message], kinds[info.Kind] = true, true
				add(max(i, 1), d)
			}
		}
	}
	if len(kinds) != len(frameKinds)-1 {
		f.Fatalf("the story has only these kinds of frame: %v", kinds)
	}
}

func FuzzDecodeFrame(f *testing.F) {
	samples(f, func(_ int, d delivery) { f.Add(d.frame) })
	f.Add(slices.Concat(encodeFrame(envelope{from: 1}, enginePacket{batches: make([][]byte, 4096)})...))
	f.Fuzz(func(t *testing.T, input []byte) {
		var e envelope
		var decoded frame
		var err error
		Peek(input)
		// An empty batch takes one byte in a frame, and 32 in memory.
		allocs.AtMost(t, 32, len(input), func() { e, decoded, err = decodeFrame(input) })
		if err != nil {
			return
		}
		encoded := slices.Concat(encodeFrame(e, decoded)...)
		// An announcement may have a later release's sections, which are passed over.
		if heard, grows := decoded.(announce); grows {
			if _, again, err := decodeFrame(encoded); err != nil || heard.Speaks == 0 || again != decoded {
				t.Fatalf("%x was accepted as %v, which is read back as %v (%v)", input, decoded, again, err)
			}
		} else if !bytes.Equal(encoded, input) {
			t.Fatalf("%x was accepted, but is not the encoding of %v", input, decoded)
		}
	})
}

// Members trust each other, so a false frame may make one halt with a reason.
// But none makes it panic, then or later.
func FuzzReceive(f *testing.F) {
	samples(f, func(chapters int, d delivery) {
		f.Add(byte(chapters-1), byte(d.from), byte(d.to), wire.AppendBytes(nil, d.frame))
	})
	f.Fuzz(func(t *testing.T, chapter, from, to byte, frames []byte) {
		g := rigAfter(1 + int(chapter)%len(story))
		for in := wire.NewReader(frames); in.Len() > 0; {
			d := delivery{int(from % 3), int(to % 3), in.Bytes()}
			// The simulated disk is memory too, and a frame may start a segment.
			allocs.AtMost(t, 256, len(d.frame)+1<<10, func() { g.deliver(d) })
		}
		g.down = [4]bool{}
		g.turn(int(to%3), &Proposal{}, &Read{})
		g.pass(12)
	})
}

// A relay answers the proposal that waits only if it names its bundle, and has its one result.
func FuzzRelay(f *testing.F) {
	for results := range byte(3) {
		f.Add(uint64(0), results)
	}
	f.Add(uint64(1), byte(1))
	f.Fuzz(func(t *testing.T, later uint64, results byte) {
		g, p := rigAfter(4), &Proposal{Command: []byte("urgent")}
		leader := slices.IndexFunc(g.replicas, func(r *Replica) bool { return r.leads() })
		origin := (leader + 1) % len(g.replicas)
		g.turn(origin, p)
		r := g.replicas[origin]
		outcome := apply.Outcome{Seq: r.proposals.lastSeq + later, Results: make([]apply.Result, results)}
		e := envelope{cluster: r.identity.Cluster, from: g.replicas[leader].identity.ID, to: r.identity.ID}
		m := relay{apply.Relay{Origin: r.proposals.origin(), Session: r.proposals.session, Outcome: outcome}}
		g.deliver(delivery{leader, origin, slices.Concat(encodeFrame(e, m)...)})
		if p.answered != (later == 0 && results == 1) {
			t.Fatalf("%d results for the bundle %d after its own: the proposal is answered: %t", results, later, p.answered)
		}
	})
}

func FuzzIdentity(f *testing.F) {
	for _, disk := range []*simdisk.Disk{rigAfter(1).disks[0], rigAfter(len(story)).disks[0]} {
		f.Add(identityMeta(f, disk))
	}
	f.Fuzz(func(t *testing.T, meta []byte) {
		g := newRig()
		disk := g.disks[0]
		if _, err := snapshot.Write(disk, datadir.IdentityName, meta, func(io.Writer) error { return nil }); err != nil {
			return // it is too large for a file
		}
		var loaded datadir.Identity
		var err error
		allocs.AtMost(t, 4, len(meta), func() { loaded, err = datadir.LoadIdentity(disk) })
		if err == nil {
			if err := loaded.Save(disk); err != nil || !bytes.Equal(identityMeta(t, disk), meta) {
				t.Fatalf("%x was accepted, but is saved otherwise (%v)", meta, err)
			}
		}
		if g.pass(12); err != nil && g.halts[0] == nil {
			t.Fatalf("the identity gave %q, and the member %v", err, g.halts[0])
		}
	})
}

func identityMeta(t testing.TB, disk process.Disk) (meta []byte) {
	_, err := snapshot.Read(disk, datadir.IdentityName, func(m []byte, _ io.Reader) error {
		meta = bytes.Clone(m)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return meta
}

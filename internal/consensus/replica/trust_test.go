package replica

import (
	"bytes"
	"crypto/sha256"
	"io"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/transfer"
)

// testKeyring takes any signature for the traitor's, so a fuzzer can lie at will.
// A key is its holder's name.
type testKeyring struct{ name, traitor string }

func (k testKeyring) Key() []byte        { return []byte(k.name) }
func (k testKeyring) Credential() []byte { return []byte(k.name) }

func (testKeyring) Identify(credential []byte) (name string, key []byte, ok bool) {
	return string(credential), credential, len(credential) > 0
}

func (k testKeyring) Sign(m []byte) (s engine.Signature) {
	sum := sha256.Sum256(append([]byte(k.name), m...))
	copy(s[:], sum[:])
	return s
}

func (k testKeyring) Verify(key, m []byte, s engine.Signature) bool {
	return string(key) == k.traitor || testKeyring{name: string(key)}.Sign(m) == s
}

// firstBytes is a machine that keeps the first byte of each command.
type firstBytes struct{ kept []byte }

func (m *firstBytes) Apply(c machine.Command) []byte {
	m.kept = append(m.kept, c.Data[:min(len(c.Data), 1)]...)
	return nil
}

func (m *firstBytes) Freeze() io.WriterTo { return bytes.NewReader(m.kept) }

func (m *firstBytes) Restore(r io.Reader) (err error) {
	m.kept, err = io.ReadAll(r)
	return err
}

// In byzantineStory a is the first primary, b the second and c the only writer. It
// writes as soon as it can, or a sample could hold a command that it is yet to sign.
const soleWriter = 2

var byzantineStory = []func(*rig){
	func(g *rig) { g.pass(1) }, // all are blank
	func(g *rig) { // a leads, and d misses some snapshots' worth
		g.pass(45)
		g.down[3] = true
		g.pass(12)
		for _, first := range []byte("123456") {
			g.turn(soleWriter, &Proposal{Command: bytes.Repeat([]byte{first}, 900)})
			g.pass(2)
		}
		g.turn(soleWriter, &Proposal{Command: []byte("urgent")})
		g.pass(2)
	},
	func(g *rig) { // d fetches one, and a resigns
		g.down[3] = false
		g.pass(8)
		g.turn(0, &LeadershipTransfer{})
		g.pass(3)
	},
}

func byzantineRigAfter(chapters, traitor int) *rig {
	const names = "abcd"
	g := rigOf(names, func(c *Config) {
		c.EngineName, c.NewEngine, c.Machine = "pbft", pbft.New, new(firstBytes)
		c.Keyring, c.Writers = testKeyring{c.Self.Name, names[traitor : traitor+1]}, []string{names[soleWriter : soleWriter+1]}
	})
	for _, chapter := range byzantineStory[:chapters] {
		chapter(g)
	}
	return g
}

// addByzantineSamples adds one real frame of each kind, sender and chapter, and then
// the kinds that no PBFT member sends in the story.
func addByzantineSamples(f *testing.F) {
	g, kinds := byzantineRigAfter(0, 0), map[string]bool{}
	for i, chapter := range byzantineStory {
		g.carried = nil
		chapter(g)
		seen := map[[2]string]bool{}
		for _, d := range g.carried {
			info := Peek(d.frame)
			kind, _ := message.Peek(info.EngineHead)
			if key := [2]string{info.Kind, kind}; !seen[key] && d.from != soleWriter {
				seen[key], kinds[info.Kind] = true, true
				f.Add(byte(min(i, 1)), byte(d.from), wire.AppendBytes([]byte{0x4f}, d.frame[envelopeSize:]))
			}
		}
	}
	for _, m := range []frame{
		badSnapshot{slot: 1}, changeRequest{change: Change{Remove: []string{"a"}}}, leadershipRequest{}, resultsQuestion{}, resultsAnswer{},
	} {
		frame := slices.Concat(encodeFrame(envelope{}, m)...)
		kinds[Peek(frame).Kind] = true
		f.Add(byte(2), byte(1), wire.AppendBytes([]byte{0x4f}, frame[envelopeSize:]))
	}
	if len(kinds) != len(frameKinds)-1 {
		f.Fatalf("the story has only these kinds of frame: %v", kinds)
	}
}

const envelopeSize = 24

// Whatever one voter sends under its own name, the others neither panic nor halt.
// Once the cluster is bootstrapped they also go on, with the writer's commands and no
// others.
//
// A step of the script is a byte and a frame without its envelope. The byte's bits
// choose the receivers (0 to 3), a blank sender (4), another incarnation (5), and
// the heartbeats that then pass (6 and 7).
func FuzzTraitor(f *testing.F) {
	addByzantineSamples(f)
	f.Fuzz(func(t *testing.T, chapter, who byte, script []byte) {
		chapters, traitor := 1+int(chapter)%len(byzantineStory), int(who%4)
		if traitor == soleWriter {
			traitor = 0
		}
		g := byzantineRigAfter(chapters, traitor)
		want := string(g.replicas[soleWriter].cfg.Machine.(*firstBytes).kept) + "!"
		g.down = [4]bool{}
		in := wire.NewReader(script)
		for steps := 0; in.Len() > 0 && steps < 32; steps++ {
			choices, body := in.Byte(), in.Bytes()
			cluster, from := g.replicas[traitor].identity.Cluster, g.replicas[traitor].identity.ID^engine.NodeID(choices&32)<<32
			if choices&16 != 0 {
				cluster = 0
			}
			for to, r := range g.replicas {
				if choices>>to&1 == 1 && to != traitor {
					head := wire.AppendWord(wire.AppendWord(wire.AppendWord(nil, cluster), from), r.identity.ID)
					g.deliver(delivery{traitor, to, append(head, body...)})
				}
			}
			g.pass(int(choices >> 6))
		}
		g.down[traitor] = true
		g.turn(soleWriter, &Proposal{Command: []byte("!")})
		g.pass(60)
		for i, r := range g.replicas {
			switch got := string(r.cfg.Machine.(*firstBytes).kept); {
			case i == traitor:
			case g.halts[i] != nil:
				t.Fatalf("%s halted: %v", r.cfg.Self.Name, g.halts[i])
			case chapters > 1 && got != want:
				t.Fatalf("%s has applied %q, and not %q", r.cfg.Self.Name, got, want)
			}
		}
	})
}

// A fetch can end just as the member reaches the same slot by the log. It then
// neither restores a snapshot nor takes one, and must still count from that slot,
// or its later ones would match nobody's.
func TestAFetchedSnapshotOfTheAppliedSlotKeepsAMemberInStep(t *testing.T) {
	r := New(Config{Keyring: testKeyring{}})
	r.identity.Bootstrap.SnapshotBytes = 1000
	r.applied.Slot, r.snapshots.logBytes = 7, 1000
	r.snapshots.files.Newest = transfer.File{Slot: 7, Size: 3000}
	if r.applier.poll(); r.snapshots.room() != 3000 {
		t.Errorf("the next snapshot is due in %d bytes", r.snapshots.room())
	}
}

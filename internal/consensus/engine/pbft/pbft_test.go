package pbft

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// story returns one message of each kind that a rig sends as it loses a backup,
// gets it back and loses its primary; and then one of each other kind.
func story(t testing.TB) (heads [][]byte) {
	g := newRig(t, -1)
	for _, down := range [][4]bool{{3: true}, {}, {0: true}} {
		g.down = down
		g.pass(20)
	}
	for _, m := range []message.Message{
		message.Application{ID: 2<<32 | engine.NodeID(engine.HashName("0"))}, message.Equivocation{First: message.Statement{Claim: message.Commits}},
		message.Stable{Certificate: g.nodes[1].messages.stable},
	} {
		g.carried = append(g.carried, delivery{head: message.Encode(m)})
	}
	for _, kind := range message.Kinds() {
		i := slices.IndexFunc(g.carried, func(d delivery) bool { name, _ := message.Peek(d.head); return name == kind })
		if i < 0 {
			t.Fatalf("the story has no %s", kind)
		}
		heads = append(heads, g.carried[i].head)
	}
	for _, r := range g.records[3] {
		if !slices.ContainsFunc(heads, func(head []byte) bool { return head[0] == r.Head[0] }) {
			heads = append(heads, r.Head)
		}
	}
	return heads
}

func FuzzDecode(f *testing.F) {
	for _, head := range story(f) {
		f.Add(head)
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		var m message.Message
		var err error
		message.Peek(head)
		allocs.AtMost(t, 16, len(head), func() { _, _ = message.DecodeProof(head) })
		allocs.AtMost(t, 16, len(head), func() { m, err = message.Decode(head) })
		if err == nil && !slices.Equal(message.Encode(m), head) {
			t.Fatalf("%x was accepted, but is not the encoding of %+v", head, m)
		}
	})
}

// Whatever one voter signs and sends, the others neither panic, nor disagree, nor stop.
func FuzzTraitor(f *testing.F) {
	for _, head := range story(f) {
		for traitor := range byte(2) {
			f.Add(traitor, wire.AppendBytes([]byte{0xff}, head))
		}
	}
	f.Fuzz(func(t *testing.T, who byte, script []byte) {
		traitor := int(who % 4)
		g := newRig(t, traitor)
		g.down[traitor] = true
		in := wire.NewReader(script)
		for steps := 0; in.Len() > 0 && steps < 32; steps++ {
			choices, head := in.Byte(), in.Bytes()
			for to := range g.nodes {
				if choices>>to&1 == 1 {
					g.deliver(delivery{from: traitor, to: to, head: head, batches: make([][]byte, choices>>4&1)})
				}
			}
			g.pass(int(choices >> 6))
		}
		honest := slices.Delete(slices.Clone(g.nodes), traitor, traitor+1)
		before := honest[0].log.tip.Slot
		g.pass(40)
		for _, p := range honest {
			if p.log.tip.Slot <= before+5 || p.Decision(before+5).Position != honest[0].Decision(before+5).Position {
				t.Fatalf("a voter is at slot %d, or differs at %d", p.log.tip.Slot, before+5)
			}
			if p.view.era() != eraAfter(p.log.tip) || p.view.number-p.view.era().FirstView() > 32 {
				t.Fatalf("a voter was led to view %x", p.view.number)
			}
		}
	})
}

func TestAFloodTakesAFixedShareOfMemory(t *testing.T) {
	g := newRig(t, 3)
	g.down[3] = true
	p := g.nodes[1]
	for slot := range engine.Slot(10_000) {
		g.deliver(delivery{from: 3, to: 1, head: message.Encode(message.Commit{View: message.View(slot), Slot: slot})})
		stranger := engine.NodeID(engine.HashName(fmt.Sprint("stranger", slot)))
		if err := p.Receive(g.now, stranger, message.Encode(message.Ask{From: 1}), nil); err != nil {
			t.Fatal(err)
		}
	}
	if len(p.messages.slots) > 2*message.Window || len(p.replicas.observers) != MaxObservers {
		t.Errorf("the flood left %d slots and %d observers", len(p.messages.slots), len(p.replicas.observers))
	}
	if counted := len(p.out.Faults); counted < 10_000-2*message.Window || p.out.Faults[0].By != g.voters[3].ID {
		t.Errorf("%d messages were counted, against %v", counted, p.out.Faults[0])
	}
}

func TestCheckpointsMoveTheWatermarks(t *testing.T) {
	g := newRig(t, -1)
	g.pass(5 * message.Window)
	for _, p := range g.nodes {
		if tip := p.log.tip.Slot; tip < 5*message.Window || tip-p.messages.stable.Slot >= checkpointInterval || len(p.messages.slots) > checkpointInterval {
			t.Errorf("at slot %d the stable checkpoint is %d, and %d slots are kept", tip, p.messages.stable.Slot, len(p.messages.slots))
		}
	}
	if len(g.faults) > 0 {
		t.Errorf("honest voters found fault: %v", g.faults)
	}
}

func TestANewViewInheritsTheLatestProofOfEachSlot(t *testing.T) {
	proof := func(slot engine.Slot, view message.View, step time.Duration) message.Proof {
		return message.Proof{Entry: message.Entry{Step: step}, Certificate: message.Certificate{Statement: message.Statement{View: view, Slot: slot}}}
	}
	stable := message.Certificate{Statement: message.Statement{Slot: 16}}
	got := inherit([]message.ViewChange{
		{Prepared: []message.Proof{proof(16, 1, 1), proof(17, 2, 2), proof(19, 1, 3)}},
		{Prepared: []message.Proof{proof(17, 1, 4), proof(19, 2, 5)}, Stable: stable},
		{},
	}, 0)
	want := inheritance{stable: stable, first: 17, entries: []message.Entry{{Step: 2}, {}, {Step: 5}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnyTwoQuorumsShareAnHonestVoter(t *testing.T) {
	for n := MinVoters; n <= MaxVoters; n++ {
		f, q := engine.Tolerated(n), engine.ByzantineQuorum(n)
		if 3*f >= n || 3*(f+1) < n || 2*q-n <= f || 2*(q-1)-n > f || q > n-f {
			t.Errorf("%d voters bear %d traitors, with a quorum of %d", n, f, q)
		}
	}
}

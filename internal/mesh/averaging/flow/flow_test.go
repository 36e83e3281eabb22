package flow

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

// A fakeSession holds what was posted until the test carries it over.
type fakeSession struct{ posted []byte }

func (s *fakeSession) Post(state []byte) { s.posted = bytes.Clone(state) }
func (*fakeSession) Charge() uint64      { return 0 }

func reads(value averaging.Value, names ...string) (local averaging.Local) {
	for _, name := range names {
		local.Readings = append(local.Readings, averaging.Reading{Name: name, Value: value * averaging.One, Weight: averaging.One})
	}
	return local
}

// A pair is two nodes and the link between them.
type pair struct {
	nodes    [2]node
	sessions [2]fakeSession
	peers    [2]averaging.Peer
}

func newPair() *pair {
	p := &pair{}
	for i := range p.nodes {
		p.peers[i] = p.nodes[i].Open(&p.sessions[i])
	}
	return p
}

// converse runs rounds until neither node posts, and calls watch after each.
func (p *pair) converse(t *testing.T, a, b averaging.Local, watch func()) {
	t.Helper()
	for range 2 * forgetHops {
		p.nodes[0].Round(a)
		p.nodes[1].Round(b)
		watch()
		if p.sessions[0].posted == nil && p.sessions[1].posted == nil {
			return
		}
		for i := range p.sessions {
			if s := &p.sessions[i]; s.posted != nil {
				if err := p.peers[1-i].Receive(s.posted); err != nil {
					t.Fatal(err)
				}
				s.posted = nil
			}
		}
	}
	t.Fatal("they never fall silent")
}

func TestClosingALinkUndoesItsFlow(t *testing.T) {
	p := newPair()
	p.converse(t, reads(10, "v"), reads(20, "v"), func() {})
	if e := p.nodes[0].estimate; math.Abs(e.Quantities[0].Mean-15) > 1e-7 || !e.Settled {
		t.Fatalf("together: %+v", e)
	}
	p.peers[0].Close()
	if e := p.nodes[0].Round(reads(10, "v")); e.Quantities[0].Mean != 10 {
		t.Errorf("alone: %+v", e)
	}
}

func TestAQuantityWithNoReadingIsHiddenAndThenForgotten(t *testing.T) {
	p := newPair()
	p.converse(t, reads(10, "gone", "v"), reads(20, "v"), func() {})
	shown := 0
	p.converse(t, reads(10, "v"), reads(20, "v"), func() { shown += len(p.nodes[1].estimate.Quantities) - 1 })
	if left := len(p.nodes[0].quantities) + len(p.nodes[1].quantities); left != 2 || shown > 20 {
		t.Errorf("shown for %d more rounds; %d quantities are left", shown, left)
	}
}

func numbered(from, to int) (names []string) {
	for q := from; q < to; q++ {
		names = append(names, fmt.Sprintf("%0*d", averaging.MaxQuantityName, q))
	}
	return names
}

func TestPastTheLimitTheFirstNamesAreAveraged(t *testing.T) {
	p := newPair()
	p.converse(t, reads(10, numbered(0, 200)...), reads(20, numbered(100, 300)...), func() {})
	e := p.nodes[1].estimate
	if !e.Truncated || len(e.Quantities) != averaging.MaxQuantities || math.Abs(e.Quantities[150].Mean-15) > 1e-7 {
		t.Errorf("truncated %v, with %d quantities", e.Truncated, len(e.Quantities))
	}
}

func TestTheLargestMessageFits(t *testing.T) {
	longest := averaging.Product(math.MinInt64, math.MaxInt64)
	m := message{calm: calmHops}
	for _, name := range numbered(0, averaging.MaxQuantities) {
		m.entries = append(m.entries, entry{name, forgetHops - 1, mass{longest, longest}, mass{longest, longest}})
	}
	if size := len(m.append(nil)); size > averaging.MaxState || len(longest.Append(nil)) < 19 {
		t.Errorf("%d bytes, with sums of %d", size, len(longest.Append(nil)))
	}
}

func FuzzMessage(f *testing.F) {
	local := reads(4, "v")
	some := massOf(local.Readings[0])
	f.Add(message{3, []entry{{"u", 1, some, some}, {"v", 0, mass{}, some}}}.append(nil))
	f.Fuzz(func(t *testing.T, state []byte) {
		n, session := &node{}, &fakeSession{}
		if n.Open(session).Receive(state) != nil {
			return
		}
		if !bytes.Equal(n.peers[0].said.append(nil), state) {
			t.Fatalf("%x is not canonical", state)
		}
		for _, q := range n.Round(local).Quantities {
			if math.IsNaN(q.Mean) || math.IsInf(q.Mean, 0) {
				t.Fatalf("got %+v", q)
			}
		}
		if _, err := decode(session.posted); err != nil {
			t.Fatalf("it passed on %x: %v", session.posted, err)
		}
	})
}

package tree

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

// A fakeSession is a session whose far end the test plays.
type fakeSession struct {
	charge uint64
	posted []byte
}

func (s *fakeSession) Post(state []byte) { s.posted = bytes.Clone(state) }
func (s *fakeSession) Charge() uint64    { return s.charge }

var local = averaging.Local{Readings: []averaging.Reading{{Name: "v", Value: 4 * averaging.One, Weight: averaging.One}}}

func meet(t *testing.T, n *node, charge uint64, said message) averaging.Peer {
	t.Helper()
	p := n.Open(&fakeSession{charge: charge})
	if err := p.Receive(said.append(nil)); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAnOrphanMendsInPlaceOnlyWhenThatIsSafe(t *testing.T) {
	tree := treeID{term: 3, root: math.MaxUint64}
	for name, test := range map[string]struct {
		depth   uint64
		lasting bool
		term    uint64
	}{
		"a neighbour nearer the root":        {4, true, 3},
		"one that may be its descendant":     {5, true, 4},
		"one that its old report leaves out": {4, false, 4},
	} {
		n := &node{}
		parent := meet(t, n, 1, message{tree: tree, depth: 4})
		if !test.lasting {
			n.Round(local)
		}
		other := meet(t, n, 2, message{tree: tree, depth: test.depth})
		n.Round(local)
		parent.Close()
		if n.Round(local); n.tree.term != test.term || other.IsParent() != (test.term == 3) {
			t.Errorf("with %s: term %d, adopted %v", name, n.tree.term, other.IsParent())
		}
	}
}

func TestTheRootAnswersOnlyWhenTheChargesCancel(t *testing.T) {
	for charge, whole := range map[uint64]bool{math.MaxUint64 - 6: true, 0: false, 7: false} {
		n := &node{}
		n.Round(local)
		meet(t, n, 7, message{tree: n.tree, depth: 1, report: report{1, charge, totalsOf(local.Readings)}})
		if e := n.Round(local); e.Settled != whole || (e.Nodes == 2) != whole {
			t.Errorf("with the charges 7 and %d: %+v", charge, e)
		}
	}
}

func named(from, to int) (readings []averaging.Reading) {
	for q := from; q < to; q++ {
		name := fmt.Sprintf("%03d", q) + strings.Repeat("x", averaging.MaxQuantityName-3)
		readings = append(readings, averaging.Reading{Name: name, Value: -averaging.MaxValue, Weight: averaging.MaxWeight})
	}
	return readings
}

func TestPastTheLimitTheFirstNamesStayExact(t *testing.T) {
	e := totalsOf(named(100, 300)).plus(totalsOf(named(0, 200))).plus(totalsOf(named(255, 260))).estimate()
	if last := e.Quantities[len(e.Quantities)-1]; !e.Truncated || last.Name[:3] != "255" || last.Count != 2 || last.Sum != -2e18 {
		t.Errorf("truncated %v; the last is %+v", e.Truncated, last)
	}
}

func TestTheLargestMessageFits(t *testing.T) {
	const most = math.MaxUint64
	longest := averaging.Widen(averaging.Value(math.MinInt64)).Mul(math.MaxInt64)
	all := totalsOf(named(0, averaging.MaxQuantities))
	all.nodes = maxCount
	for q := range all.quantities {
		all.quantities[q] = total{all.quantities[q].name, longest, longest, maxCount, math.MinInt64, math.MaxInt64}
	}
	m := message{treeID{most, most}, most, most, answer{most, all}, report{most, most, all}}
	if size := len(m.append(nil)); size > averaging.MaxState || len(longest.Append(nil)) < 19 {
		t.Errorf("%d bytes, with sums of %d", size, len(longest.Append(nil)))
	}
}

func FuzzMessage(f *testing.F) {
	some, own := totalsOf(named(0, 2)), treeID{root: rankOf(local)}
	f.Add((&message{tree: treeID{1, 9}, depth: 2, confirmed: 3, answer: answer{1, some}}).append(nil))
	f.Add((&message{tree: own, depth: 1, report: report{1, 0, some}}).append(nil))
	f.Fuzz(func(t *testing.T, state []byte) {
		n, session := &node{}, &fakeSession{}
		p := n.Open(session)
		if p.Receive(state) != nil {
			return
		}
		if said := n.peers[0].said; !bytes.Equal(said.append(nil), state) {
			t.Fatalf("%x is not canonical", state)
		}
		for _, q := range n.Round(local).Quantities {
			if all := q.Mean + q.Sum + q.Weight; math.IsNaN(all) || math.IsInf(all, 0) {
				t.Fatalf("got %+v", q)
			}
		}
		if _, err := decode(session.posted); err != nil {
			t.Fatalf("it passed on %x: %v", session.posted, err)
		}
	})
}

package meshsim

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

// chaos drives a small random network through random changes. Node i always reads
// 2^i as "id", so the sum of that quantity shows which nodes an answer counts.
type chaos struct {
	*Network
	t      *testing.T
	random *rand.Rand
}

const maxChaosNodes = 24

func idOf(i int) averaging.Reading { return reading("id", 1<<i, 0) }

func newChaos(t *testing.T, method Method, seed uint64) chaos {
	random := rand.New(rand.NewPCG(seed, 0))
	config := Config{Method: method, Seed: seed, Faults: Faults{
		Loss: 0.1 * float64(random.IntN(5)), Duplicate: 0.1 * float64(random.IntN(3)), Reorder: 0.2 * float64(random.IntN(3)),
	}}
	if seed%4 == 0 {
		config.Key = []byte("a key of sixteen")
	}
	for i := range 2 + random.IntN(14) {
		config.Names = append(config.Names, strconv.Itoa(i))
		config.Readings = append(config.Readings, []averaging.Reading{idOf(i)})
		config.Neighbours = append(config.Neighbours, []int{random.IntN(max(i, 1)), random.IntN(i + 1)})
	}
	return chaos{start(t, config), t, random}
}

// change makes one random change. Restarts are optional, because the two lives
// of a node are different nodes to the protocol.
func (c chaos) change(restarts bool) {
	i, j := c.random.IntN(c.Len()), c.random.IntN(c.Len())
	neighbour := i
	if neighbours := c.Neighbours(i); len(neighbours) > 0 {
		neighbour = neighbours[c.random.IntN(len(neighbours))]
	}
	switch c.random.IntN(12) {
	case 0:
		c.Kill(i)
	case 1, 2:
		if restarts {
			must(c.t, c.Restart(i))
		}
	case 3:
		if c.Len() < maxChaosNodes {
			_, err := c.Join(strconv.Itoa(c.Len()), []averaging.Reading{idOf(c.Len())}, i, j)
			must(c.t, err)
		}
	case 4:
		c.Cut(i, neighbour)
	case 5:
		c.Mend(i, neighbour)
	case 6:
		c.Link(i, j)
	case 7:
		c.Unlink(i, neighbour)
	case 8: // i moves, and the neighbours that it leaves are slow to notice
		for _, old := range c.Neighbours(i) {
			c.Cut(i, old)
		}
		c.Link(i, j)
	case 9:
		c.ClearReadings(i, "a", "b")
	default:
		name, value := []string{"a", "b"}[c.random.IntN(2)], averaging.Value(c.random.Int64N(2001)-1000)
		must(c.t, c.SetReadings(i, reading(name, value, averaging.Value(c.random.Int64N(5)))))
	}
}

// exactTotals works out, the plain way, what tree should say of some nodes.
func exactTotals(n *Network, members []int) (totals []averaging.Quantity) {
	for _, name := range slices.Sorted(slices.Values(n.Quantities())) {
		q := averaging.Quantity{Name: name}
		var values []float64
		for _, i := range members {
			for _, r := range n.Readings(i) {
				if r.Name == name {
					weight := max(r.Weight.Float(), 1)
					q.Sum, q.Weight, values = q.Sum+weight*r.Value.Float(), q.Weight+weight, append(values, r.Value.Float())
				}
			}
		}
		if len(values) > 0 {
			q.Mean, q.Count, q.Min, q.Max = q.Sum/q.Weight, len(values), slices.Min(values), slices.Max(values)
			totals = append(totals, q)
		}
	}
	return totals
}

// wrongTotals describes the first node whose estimate is not exactly its part's totals.
func wrongTotals(n *Network) string {
	for _, part := range n.Parts() {
		want := exactTotals(n, part.Nodes)
		for _, i := range part.Nodes {
			if got := n.Estimate(i); got.Nodes != len(part.Nodes) || !slices.Equal(got.Quantities, want) {
				return fmt.Sprintf("node %d has %+v, want %+v of %d nodes", i, got, want, len(part.Nodes))
			}
		}
	}
	return ""
}

func TestEachPartFindsItsMeanAfterChaos(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		for _, seed := range seeds(map[Method]int{Tree: 60, Flow: 20}[method]) {
			c := newChaos(t, method, seed)
			for range 30 {
				c.change(true)
				for range c.random.IntN(20) {
					c.Step()
				}
			}
			for range 400 { // past every timeout, so that rest is not merely ignorance
				c.Step()
			}
			if !c.Run(20_000) {
				t.Fatalf("seed %d: not at rest: settled %v, error %g", seed, c.Settled(), c.Error())
			}
			if method == Tree {
				if wrong := wrongTotals(c.Network); wrong != "" {
					t.Fatalf("seed %d: %s", seed, wrong)
				}
			}
		}
	})
}

func TestTreeNeverCountsANodeTwice(t *testing.T) {
	t.Parallel()
	settled := 0
	for _, seed := range seeds(100) {
		c := newChaos(t, Tree, seed)
		for range 500 {
			if c.random.IntN(12) == 0 {
				c.change(false)
			}
			c.Step()
			for i := range c.Len() {
				e := c.Estimate(i)
				if !e.Settled {
					continue
				}
				settled++
				id := e.Quantities[len(e.Quantities)-1]
				if counted := uint64(id.Sum); bits.OnesCount64(counted) != id.Count || id.Count != e.Nodes || counted&(1<<i) == 0 {
					t.Fatalf("seed %d, round %d: node %d is settled on %d readings, of the nodes %b", seed, c.Round(), i, id.Count, counted)
				}
			}
		}
	}
	if settled < 10_000 {
		t.Errorf("only %d settled estimates were checked", settled)
	}
}

// After one change, whatever a node shows is the answer from before or the one
// from after: never a subtree short.
func TestTreeShowsOnlyWholeAnswersWhileItMends(t *testing.T) {
	t.Parallel()
	for _, seed := range seeds(40) {
		config := configOf(t, "grid:6x5", Tree, seed)
		config.Faults = Faults{Loss: 0.1 * float64(seed%4), Duplicate: 0.1, Reorder: 0.1}
		n := start(t, config)
		rest(t, n, 500)
		before := n.Estimate(0).Quantities
		victim := int(seed) % n.Len()
		if parent := parentOf(n, victim); seed%2 == 0 && parent >= 0 {
			n.Cut(victim, parent)
		} else {
			n.Kill(victim)
		}
		after := exactTotals(n, n.Parts()[0].Nodes)
		for range 300 {
			n.Step()
			for _, i := range n.Parts()[0].Nodes {
				if got := n.Estimate(i).Quantities; !slices.Equal(got, before) && !slices.Equal(got, after) {
					t.Fatalf("seed %d, round %d: node %d shows %+v", seed, n.Round(), i, got)
				}
			}
		}
		if wrong := wrongTotals(n); wrong != "" || !n.Settled() {
			t.Fatalf("seed %d: settled %v; %s", seed, n.Settled(), wrong)
		}
	}
}

func TestNoNodeIsSettledBeforeItIsRight(t *testing.T) {
	eachMethod(t, func(t *testing.T, method Method) {
		for _, seed := range seeds(30) {
			c := newChaos(t, method, seed)
			for c.Round() == 0 || !c.AtRest() {
				if c.Step(); c.Round() > 5000 {
					t.Fatalf("seed %d: not at rest", seed)
				}
				for i := range c.Len() {
					if e := c.Estimate(i); e.Settled && c.currentTruth().errorOf(0, e.Quantities[0]) > Tolerance {
						t.Fatalf("seed %d, round %d: node %d is settled on %+v", seed, c.Round(), i, e)
					}
				}
			}
		}
	})
}

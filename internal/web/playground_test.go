package web

import (
	"math"
	"math/cmplx"
	"net/http"
	"strings"
	"testing"

	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/topology"
)

func configOf(shape string) locksim.Config {
	g := testkit.Value(topology.Load(shape))
	config := meshsim.Config{Method: meshsim.Tree, Names: g.Names(), Readings: meshsim.RandomReadings(1, g.Len(), "r", "g", "b")}
	for node := range g.Len() {
		config.Neighbours = append(config.Neighbours, g.Neighbours(node))
	}
	return locksim.Config{Config: config}
}

func TestPlayground(t *testing.T) {
	p := testkit.Value(NewPlayground(configOf("line:4")))
	act := func(move string) frame { return decode[frame](t, call(p, "/api/act", move)) }
	act(`{"verb":"cut","link":1}`)
	act(`{"verb":"read","node":2,"quantity":1,"value":10}`)
	act(`{"verb":"read","node":3,"quantity":1,"value":21}`)
	var f frame
	for range plottedSteps + 10 {
		f = act(`{"verb":"step"}`)
	}
	testkit.Same(t, "after a cut", []any{len(f.Parts), f.Cut, *f.Nodes[2].Means[1], f.Error, len(f.Errors)}, []any{2, []int{1}, 15.5, 0, plottedSteps})
	testkit.Same(t, "a dead node's part", act(`{"verb":"kill","node":3}`).Nodes[3].Part, -1)
	for _, move := range []string{
		`{"verb":"kill","node":4}`, `{"verb":"cut","link":-1}`, `{"verb":"read","quantity":3}`, `{"verb":"read","value":1e300}`,
		`{"verb":"lose","value":2}`, `{"verb":"reset","method":"luck"}`, `{"verb":"fly"}`, `[]`,
	} {
		testkit.Same(t, move, call(p, "/api/act", move).Code, http.StatusBadRequest)
	}
	f = act(`{"verb":"reset","method":"flow"}`)
	testkit.Same(t, "after a reset", []any{f.Round, f.Method, len(f.Parts)}, "[0 flow 1]")

	if _, err := NewPlayground(configOf("ring:4097")); err == nil || !strings.Contains(err.Error(), "up to 4096 nodes") {
		t.Errorf("too many nodes give %v", err)
	}
}

func TestAPlaygroundOutlivesItsPages(t *testing.T) {
	p, other := testkit.Value(NewPlayground(configOf("line:4"))), testkit.Value(NewPlayground(configOf("line:9")))
	act := func(move string) frame { return decode[frame](t, call(p, "/api/act", move)) }
	f := act(`{"verb":"kill","node":1,"playground":"` + other.id + `"}`)
	testkit.Same(t, "after a move in another playground", []any{f.Playground, len(f.Parts)}, []any{p.id, 1})

	first := *f.Nodes[0].Readings[0]
	f = act(`{"verb":"read","value":900,"playground":"` + p.id + `"}`)
	reloaded := decode[struct{ Initial [][]float64 }](t, call(p, "/api/network", ""))
	testkit.Same(t, "the present and the initial reading", []any{*f.Nodes[0].Readings[0], reloaded.Initial[0][0]}, []any{900, first})
}

func TestPlaygroundOfLock(t *testing.T) {
	p := testkit.Value(NewPlayground(configOf("line:4")))
	act := func(move string) frame { return decode[frame](t, call(p, "/api/act", move)) }
	run := func() (f frame) {
		for range 100 {
			f = act(`{"verb":"step"}`)
		}
		return f
	}
	act(`{"verb":"reset","method":"lock"}`)
	f := run()
	testkit.Same(t, "undisturbed", []any{f.Round, f.Settled, f.Error <= f.Tolerance}, []any{100 * lockStride, true, true})

	// Nothing crosses a cut or reaches the dead, so node 2 keeps its new reading.
	before := *f.Nodes[0].Means[0]
	act(`{"verb":"cut","link":1}`)
	act(`{"verb":"kill","node":3}`)
	act(`{"verb":"read","node":2,"value":255}`)
	f = run()
	testkit.Same(t, "alone", []any{*f.Nodes[2].Means[0], f.Nodes[3].Means[0], math.Abs(*f.Nodes[0].Means[0]-before) <= 1}, "[255 <nil> true]")

	act(`{"verb":"mend","link":1}`)
	act(`{"verb":"revive","node":3}`)
	f = run()
	testkit.Same(t, "disturbed", []any{f.Settled, f.Error > f.Tolerance}, "[true true]")
	for _, move := range []string{`{"verb":"read","value":0.5}`, `{"verb":"read","value":256}`, `{"verb":"lose","value":2}`} {
		testkit.Same(t, move, call(p, "/api/act", move).Code, http.StatusBadRequest)
	}
	testkit.Same(t, "the reading after those", *act(`{"verb":"step"}`).Nodes[0].Readings[0], *f.Nodes[0].Readings[0])
}

func TestThousandNodes(t *testing.T) {
	p := testkit.Value(NewPlayground(configOf("grid:25x40")))
	if size := call(p, "/api/act", `{"verb":"step"}`).Body.Len(); size > 150<<10 {
		t.Errorf("a round takes %d bytes", size)
	}
	// The grid has come out unfolded, square to the page, and on its long side.
	var right, bottom float64
	for _, link := range p.drawing.Links {
		a, b := p.drawing.Nodes[link[0]], p.drawing.Nodes[link[1]]
		along, aside := max(math.Abs(a.X-b.X), math.Abs(a.Y-b.Y)), min(math.Abs(a.X-b.X), math.Abs(a.Y-b.Y))
		if along < 0.6 || along > 2 || aside > along/2 {
			t.Fatalf("a link runs from %v to %v", a, b)
		}
		right, bottom = max(right, b.X), max(bottom, b.Y)
	}
	if right < bottom {
		t.Errorf("the drawing is %v wide and %v tall", right, bottom)
	}
}

func TestLayoutKeepsPartsApart(t *testing.T) {
	points := spread(6, [][2]int{{0, 1}, {1, 2}, {3, 4}})
	for i, p := range points {
		for _, q := range points[:i] {
			if gap := cmplx.Abs(p - q); !(gap > 0.5) {
				t.Errorf("two nodes are %v apart", gap)
			}
		}
	}
}

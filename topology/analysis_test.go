package topology

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/synod/synod/internal/testing/seeded"
)

// distances is Floyd and Warshall's method. It gives n for nodes that are not joined.
func distances(n int, links []Link) [][]int {
	d := make([][]int, n)
	for i := range d {
		d[i] = slices.Repeat([]int{n}, n)
	}
	for _, l := range links {
		d[l.From][l.To], d[l.To][l.From] = 1, 1
	}
	for k := range n {
		d[k][k] = 0
		for i := range n {
			for j := range n {
				d[i][j] = min(d[i][j], d[i][k]+d[k][j])
			}
		}
	}
	return d
}

func slowParts(n int, links []Link) (parts [][]int, diameter int) {
	for i, row := range distances(n, links) {
		var part []int
		for j, d := range row {
			if d < n {
				part, diameter = append(part, j), max(diameter, d)
			}
		}
		if part[0] == i {
			parts = append(parts, part)
		}
	}
	return parts, diameter
}

func TestAnalysisAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, n := newGraph(false), rapid.IntRange(1, 14).Draw(t, "nodes")
		for i := range n {
			_, _ = g.addNode(fmt.Sprint(i), nil)
		}
		for range rapid.IntRange(0, 2*n).Draw(t, "links") {
			_ = g.addLink(rapid.IntRange(0, n-1).Draw(t, "from"), rapid.IntRange(0, n-1).Draw(t, "to"), nil)
		}
		g, _ = g.finish()

		parts, diameter := slowParts(n, g.links)
		var cutNodes []int
		for node := range n {
			rest := slices.DeleteFunc(g.Links(), func(l Link) bool { return l.From == node || l.To == node })
			if after, _ := slowParts(n, rest); len(after) > len(parts)+1 { // the node itself is one
				cutNodes = append(cutNodes, node)
			}
		}
		var bridges []Link
		for i, l := range g.links {
			if after, _ := slowParts(n, slices.Delete(g.Links(), i, i+1)); len(after) > len(parts) {
				bridges = append(bridges, l)
			}
		}
		hops, exact := g.Diameter()
		got, want := fmt.Sprint(g.Parts(), hops, exact, g.CutNodes(), g.Bridges()), fmt.Sprint(parts, diameter, true, cutNodes, bridges)
		if got != want {
			t.Fatalf("%s\n got: %s\nwant: %s", sketch(g), got, want)
		}
	})
}

func TestALinkAndItsReverseAreOneBridge(t *testing.T) {
	g := mustDOT(t, "digraph { a -> b -> a; b -> c -> b -> c }")
	if got := fmt.Sprint(g.Bridges(), g.Neighbours(1)); got != "[{0 1 []}] [0 2]" {
		t.Errorf("got %s", got)
	}
}

func TestDiameterOfLargeShapesTakesFewSteps(t *testing.T) {
	for spec, want := range map[string]int{"line:20000": 19999, "grid:100x100": 198, "star:20000": 2, "tree:16383": 26, "full:300": 1} {
		if hops, exact := mustLoad(t, spec).diameter(1_000_000); hops != want || !exact {
			t.Errorf("%s: got %d, %v; want %d", spec, hops, exact, want)
		}
	}
	if hops, exact := mustLoad(t, "ring:20000").diameter(1_000_000); hops != 10000 || exact {
		t.Errorf("a search cut short gives %d, %v", hops, exact)
	}
}

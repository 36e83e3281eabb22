package wiring

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/consensus/machine"
	_ "github.com/synod/synod/internal/testing/seeded"
)

func ring() Plan {
	return Plan{Names: []string{"a", "b", "c"}, Edges: []Edge{{0, 1, "right"}, {1, 2, "right"}, {2, 0, "right"}}}
}

func (m *Machine) do(command []byte) error { return Outcome(m.Apply(machine.Command{Data: command})) }

func must(t rapid.TB, m *Machine, commands ...[]byte) *Machine {
	t.Helper()
	for _, command := range commands {
		if err := m.do(command); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func join(token string) []byte { return Join(token, token+":1", "") }

func expectView(t *testing.T, m *Machine, token, want string) {
	t.Helper()
	if v, _ := m.View(token); fmt.Sprint(v) != want {
		t.Errorf("%s sees %v, want %s", token, v, want)
	}
}

func expectRefusal(t *testing.T, m *Machine, command []byte, kind error, text string) {
	t.Helper()
	before := frozen(m)
	if err := m.do(command); !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q of kind %q", err, text, kind)
	}
	if !bytes.Equal(before, frozen(m)) {
		t.Errorf("the refusal %q has changed the state", text)
	}
}

func frozen(m *Machine) []byte {
	var b bytes.Buffer
	_, _ = m.Freeze().WriteTo(&b)
	return b.Bytes()
}

func TestStaticStartsWhenAllArePresent(t *testing.T) {
	m := must(t, new(Machine), Adopt(ring()), join("x"), join("y"))
	expectView(t, m, "x", "{a [{right {b y:1}}] [{c }] false 1 0}")
	must(t, m, Lapse("y"), join("z"))
	expectView(t, m, "z", "{c [{right {a x:1}}] [{b y:1}] false 1 0}")
	must(t, m, Join("y", "moved:1", ""))
	expectView(t, m, "x", "{a [{right {b moved:1}}] [{c z:1}] true 0 0}")
	must(t, m, Leave("y"))
	expectView(t, m, "x", "{a [{right {b }}] [{c z:1}] true 0 0}")
}

func TestTheNextRunOfAStaticTopologyWaitsForAllAgain(t *testing.T) {
	for _, end := range []func(string) []byte{Leave, Lapse} {
		m := must(t, new(Machine), Adopt(ring()), join("x"), join("y"), join("z"), end("x"), end("y"), end("z"), join("p"))
		if v, _ := m.View("p"); v.Started || v.Missing != 2 {
			t.Errorf("the first node of the second run sees %v", v)
		}
		if v, _ := must(t, m, join("q"), join("r")).View("p"); !v.Started {
			t.Errorf("with all present it sees %v", v)
		}
	}
}

func TestStaticPlaces(t *testing.T) {
	m := must(t, new(Machine), Adopt(ring()), Join("x", "x:1", "b"), join("y"), join("z"))
	expectRefusal(t, m, join("w"), ErrTaken, "a node too many")
	expectRefusal(t, m, Join("w", "w:1", "b"), ErrTaken, `"b" is held by the node at "x:1"`)
	expectRefusal(t, m, Join("w", "w:1", "d"), ErrInvalid, `no node "d"`)
	expectRefusal(t, m, Join("x", "x:1", "a"), ErrInvalid, `its token is that of "b"`)
	expectRefusal(t, m, Join("", "x:1", ""), ErrInvalid, "a token takes 1 to 255 bytes")

	must(t, m, Lapse("x"), Leave("z"), join("v"), join("w"))
	expectView(t, m, "w", "{b [{right {c v:1}}] [{a y:1}] true 0 0}")
	expectRefusal(t, m, Join("x", "x:1", "b"), ErrTaken, "is held")
}

func TestAChangedPlan(t *testing.T) {
	m := must(t, new(Machine), Adopt(Plan{Arity: 3}), Adopt(ring()), join("x"), Lapse("x"))
	must(t, m, Adopt(Plan{Names: []string{"c", "b", "a"}, Edges: []Edge{{0, 2, "right"}, {1, 0, "right"}, {2, 1, "right"}}}))
	relabelled, grown := ring(), ring()
	relabelled.Edges[1].Label, grown.Names = "left", append(grown.Names, "d")
	expectRefusal(t, m, Adopt(relabelled), ErrChanged, `the edge "b" -> "c" with the label "right" is gone`)
	expectRefusal(t, m, Adopt(grown), ErrChanged, `the node "d" is new`)
	expectRefusal(t, m, Adopt(Plan{Arity: 2}), ErrChanged, "it was a 3-node graph, and is now a 2-ary tree")
	must(t, m, Leave("x"), Adopt(grown))
}

func TestTreeMendsItsRoot(t *testing.T) {
	m := must(t, new(Machine), Adopt(Plan{Arity: 2}), join("p"), join("q"), join("r"), join("s"))
	expectView(t, m, "q", "{node1 [{parent {node0 p:1}} {child0 {node3 s:1}}] [{node0 p:1} {node3 s:1}] true 0 2}")
	must(t, m, Lapse("p"))
	expectView(t, m, "s", "{node3 [{child0 {node1 q:1}} {child1 {node2 r:1}}] [{node1 q:1} {node2 r:1}] true 0 2}")
	must(t, m, join("t"), Join("p", "p:1", "node0"))
	expectView(t, m, "t", "{node4 [{parent {node1 q:1}}] [{node1 q:1}] true 0 2}")
	expectView(t, m, "p", "{node0 [{parent {node1 q:1}}] [{node1 q:1}] true 0 2}")
}

func TestTreeHasALimit(t *testing.T) {
	m := must(t, new(Machine), Adopt(Plan{Arity: 2}))
	for i := range MaxNodes {
		must(t, m, join(fmt.Sprint(i)))
	}
	expectRefusal(t, m, join("last"), ErrTaken, "a node too many")
}

// checkTree holds the views to being one tree, on which both ends of each link agree.
func checkTree(t *rapid.T, views map[string]View, arity int) {
	var reached int
	var walk func(name, parent string)
	walk = func(name, parent string) {
		reached++
		children := views[name].Neighbours
		if parent != "" {
			if len(children) == 0 || children[0].Label != Parent || children[0].Name != parent {
				t.Fatalf("%s is a child of %s, and sees %v", name, parent, children)
			}
			children = children[1:]
		}
		for i, child := range children {
			if child.Label != Child(i) || i >= arity {
				t.Fatalf("%s has the children %v", name, children)
			}
			walk(child.Name, name)
		}
	}
	roots := 0
	for name, v := range views {
		if !slices.ContainsFunc(v.Neighbours, func(n Neighbour) bool { return n.Label == Parent }) {
			roots++
			walk(name, "")
		}
	}
	if reached != len(views) || roots != min(1, len(views)) {
		t.Fatalf("%d roots reach %d of %d nodes", roots, reached, len(views))
	}
}

func TestTreeStaysWholeAndRenamesNobody(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		arity := rapid.IntRange(1, 4).Draw(t, "arity")
		m := must(t, new(Machine), Adopt(Plan{Arity: arity}))
		names := map[string]string{} // by token
		for range 60 {
			switch token := fmt.Sprint(rapid.IntRange(0, 15).Draw(t, "token")); rapid.IntRange(0, 4).Draw(t, "step") {
			case 0:
				must(t, m, rapid.SampledFrom([][]byte{Leave(token), Lapse(token)}).Draw(t, "end"))
				delete(names, token)
			case 1:
				state := frozen(m)
				if m = new(Machine); m.Restore(bytes.NewReader(state)) != nil {
					t.Fatal("cannot restore")
				}
			default:
				if v, _ := must(t, m, join(token)).View(token); names[token] == "" {
					names[token] = v.Name
				}
			}
			views := map[string]View{}
			for _, token := range m.Present() {
				v, _ := m.View(token)
				if views[v.Name] = v; v.Name != names[token] {
					t.Fatalf("%q has become %q", names[token], v.Name)
				}
			}
			if len(views) != len(names) {
				t.Fatalf("%d nodes have %d names", len(names), len(views))
			}
			checkTree(t, views, arity)
		}
	})
}

func TestRestore(t *testing.T) {
	state := frozen(must(t, new(Machine), Adopt(ring()), join("x"), join("y"), join("z"), Lapse("y")))
	m := new(Machine)
	for n := range state {
		if m.Restore(bytes.NewReader(state[:n])) == nil {
			t.Fatalf("%d of %d bytes are taken", n, len(state))
		}
	}
	if err := m.Restore(bytes.NewReader(state)); err != nil || !slices.Equal(m.Present(), []string{"x", "z"}) {
		t.Fatalf("restored %q, with error %v", m.Present(), err)
	}
	expectView(t, m, "x", "{a [{right {b y:1}}] [{c z:1}] true 0 0}")
}

func FuzzApply(f *testing.F) {
	f.Add(Adopt(ring()), join("x"))
	f.Add(Adopt(Plan{Names: []string{"a"}, Edges: []Edge{{0, 1, "x"}}}), Leave(""))
	f.Add([]byte{}, join("x"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m, restored := new(Machine), new(Machine)
		_, _ = m.do(first), m.do(second)
		if err := restored.Restore(bytes.NewReader(frozen(m))); err != nil || !bytes.Equal(frozen(m), frozen(restored)) {
			t.Errorf("the state does not survive a snapshot: %v", err)
		}
	})
}

package logical_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/synod/synod/clock"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/clock/logical"
	_ "github.com/synod/synod/internal/testing/seeded"
)

// An event has its stamps, and the edges of the event graph that end at it.
type event struct {
	vector  logical.Vector
	lamport clock.Lamport
	causes  []int
}

// drawRun draws a run in which messages are lost, doubled and reordered. Clocks travel encoded.
func drawRun(t *rapid.T) (events []event) {
	last := map[string]int{}
	hosts := rapid.SampledFrom([]string{"a", "ab", "b", "n10", "n2", "é"})
	for i := range rapid.IntRange(1, 60).Draw(t, "events") {
		var e event
		host := hosts.Draw(t, "host")
		if previous, ok := last[host]; ok {
			e = event{events[previous].vector.Clone(), events[previous].lamport, []int{previous}}
		}
		if from := rapid.IntRange(-i/2-1, i-1).Draw(t, "sender"); from >= 0 {
			var carried event
			r := wire.NewReader(events[from].vector.Append(nil))
			carried.vector.Decode(r)
			carried.lamport = events[from].lamport
			if err := r.Finish(); err != nil {
				t.Fatal(err)
			}
			e.vector.Merge(carried.vector)
			e.lamport.Merge(carried.lamport)
			e.causes = append(e.causes, from)
		}
		e.vector.Tick(host)
		e.lamport.Tick()
		events, last[host] = append(events, e), i
	}
	return events
}

// ancestors walks the graph, and looks at no clock.
func ancestors(events []event, of int, found map[int]bool) map[int]bool {
	for _, cause := range events[of].causes {
		if !found[cause] {
			found[cause] = true
			ancestors(events, cause, found)
		}
	}
	return found
}

func TestComparisonEqualsReachability(t *testing.T) {
	seen := map[logical.Order]bool{}
	rapid.Check(t, func(t *rapid.T) {
		events := drawRun(t)
		var past []map[int]bool
		for i := range events {
			past = append(past, ancestors(events, i, map[int]bool{}))
		}
		for i, a := range events {
			for j, b := range events {
				want := logical.Concurrent
				switch {
				case i == j:
					want = logical.Equal
				case past[j][i]:
					want = logical.Before
				case past[i][j]:
					want = logical.After
				}
				seen[want] = true
				if got := a.vector.Compare(b.vector); got != want {
					t.Fatalf("%v is %v %v, want %v", a.vector, got, b.vector, want)
				}
				if want == logical.Before && a.lamport >= b.lamport {
					t.Fatalf("a cause has Lamport time %d, and its effect %d", a.lamport, b.lamport)
				}
			}
		}
	})
	if len(seen) != 4 {
		t.Errorf("the runs had only %v", seen)
	}
}

func TestDecodeRefuses(t *testing.T) {
	for name, encoded := range map[string][]byte{
		"nothing":      {},
		"cut short":    {2, 1, 'a', 1},
		"out of order": {2, 1, 'b', 1, 1, 'a', 1},
		"a host twice": {2, 1, 'a', 1, 1, 'a', 2},
		"a zero":       {1, 1, 'a', 0},
		"a huge count": wire.AppendUint([]byte{1, 1, 'a'}, uint64(logical.MaxCount+1)),
	} {
		var v logical.Vector
		v.Tick("old")
		r := wire.NewReader(encoded)
		if v.Decode(r); r.Finish() == nil || v.Len() != 0 {
			t.Errorf("%s: decoded as %v, with error %v", name, v, r.Finish())
		}
	}
}

func TestJSON(t *testing.T) {
	var v logical.Vector
	if err := json.Unmarshal([]byte(`{"b": 2, "none": 0, "a \"x\"": 1}`), &v); err != nil {
		t.Fatal(err)
	}
	if got, want := v.String(), `{"a \"x\"":1,"b":2}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, bad := range []string{`[1]`, `{"a":-1}`, `{"a":1.5}`, `{"a":9007199254740993}`} {
		if json.Unmarshal([]byte(bad), &v) == nil {
			t.Errorf("%s is taken", bad)
		}
	}
}

// An object with a space in it is left to package json, so the two ways of reading can be compared.
func TestJSONIsReadAlikeWithAndWithoutSpaces(t *testing.T) {
	for _, text := range []string{
		`{"a":1}`, `{"":3,"10":9007199254740992,"9":20}`, `{}`, `{"b":1,"a":1}`, `{"a":1,"a":2}`, `{"a":0}`, `{"a":1.5}`, `{"a":-1}`,
		`{"a\"":1}`, `{"\u0061":1}`, `{"{a}":1}`, `{"a,b":1}`, `{":1,":2}`, `{"é":1}`, "{\"\xff\":1}", `{"a":"1"}`, `{"a":null}`,
		`{"a" :{"b":1}}`, `{"a":9007199254740993}`, `{"a":18446744073709551617}`,
	} {
		var got, want logical.Vector
		err, wantErr := json.Unmarshal([]byte(text), &got), json.Unmarshal([]byte("{ "+text[1:]), &want)
		if !got.Equal(want) || (err == nil) != (wantErr == nil) {
			t.Errorf("%s gives %v and %v, want %v and %v", text, got, err, want, wantErr)
		}
	}
}

// hop returns a function that carries a clock of so many hosts over a link.
func hop(hosts int) func() {
	var sender, carried, receiver logical.Vector
	for i := range hosts {
		sender.Tick(fmt.Sprint("node", i))
	}
	var frame []byte
	return func() {
		sender.Tick("node0")
		frame = sender.Append(frame[:0])
		carried.Decode(wire.NewReader(frame))
		receiver.Merge(carried)
		receiver.Tick("node1")
	}
}

func TestAHopAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, hop(8)); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkHopAmongEight(b *testing.B) {
	step := hop(8)
	for b.Loop() {
		step()
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte{2, 1, 'a', 1, 1, 'b', 7})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var v logical.Vector
		r := wire.NewReader(encoded)
		if v.Decode(r); r.Finish() == nil && !bytes.Equal(v.Append(nil), encoded) {
			t.Errorf("%x is not the encoding of %v", encoded, v)
		}
	})
}

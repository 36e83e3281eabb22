package causal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/clock/logical"
	_ "github.com/synod/synod/internal/testing/seeded"
)

// load is Load for a file that holds text.
func load(text string) (*Trace, error) {
	file, err := os.CreateTemp("", "trace")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err != nil {
		panic(err) // which no test may take for a refusal
	}
	return Load(file.Name())
}

// A run is a drawn event graph, and its trace.
type run struct {
	events []Event
	names  []string
	sender []int          // of each event, or -1
	past   []map[int]bool // by walking the graph
	trace  *Trace
}

var nodes = []string{"a", "b", "c:1", "d d"}

// drawRun loses, doubles and reorders messages. Each node has its own file and wall clock.
func drawRun(t *rapid.T, namesSenders bool) *run {
	r, last := new(run), map[string]int{}
	files := map[string]*bytes.Buffer{}
	for i := range rapid.IntRange(1, 40).Draw(t, "events") {
		e := Event{Type: "step", Node: rapid.SampledFrom(nodes).Draw(t, "node"), Time: rapid.Int64Range(0, 50).Draw(t, "time")}
		past, from := map[int]bool{}, rapid.IntRange(-i/2-1, i-1).Draw(t, "sender")
		follow := func(cause int) {
			e.Clock.Merge(r.events[cause].Clock)
			past[cause] = true
			for earlier := range r.past[cause] {
				past[earlier] = true
			}
		}
		if previous, ok := last[e.Node]; ok {
			follow(previous)
		} else {
			files[e.Node] = new(bytes.Buffer)
		}
		if from >= 0 {
			if follow(from); namesSenders {
				e.Peer = r.events[from].Node
				e.Sent = r.events[from].Clock.Get(e.Peer)
			}
		}
		r.names = append(r.names, fmt.Sprint(e.Node, ":", e.Clock.Tick(e.Node)))
		r.events, r.sender, r.past, last[e.Node] = append(r.events, e), append(r.sender, from), append(r.past, past), i
		NewWriter(files[e.Node], NewHeader("test", "")).Write(e)
	}
	var all bytes.Buffer
	for _, node := range nodes {
		if file := files[node]; file != nil {
			all.Write(file.Bytes())
		}
	}
	var err error
	if r.trace, err = load(all.String()); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *run) index(record *Record) int { return slices.Index(r.names, record.Name()) }

func TestOrderEqualsReachability(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawRun(t, rapid.Bool().Draw(t, "names senders"))
		if len(r.trace.Events) != len(r.events) {
			t.Fatalf("read %d of %d events", len(r.trace.Events), len(r.events))
		}
		for i, a := range r.trace.Events {
			for j, b := range r.trace.Events {
				reaches := r.past[r.index(b)][r.index(a)]
				if (a.Clock.Compare(b.Clock) == logical.Before) != reaches || reaches && j < i {
					t.Fatalf("%s, listed %dth, reaches %s, listed %dth: %v", a.Name(), i, b.Name(), j, reaches)
				}
				r.checkChain(t, a, b, reaches)
			}
		}
	})
}

func (r *run) checkChain(t *rapid.T, from, to *Record, reaches bool) {
	at, chain := from, r.trace.Chain(from, to)
	for _, m := range chain {
		if m.Send.Node != at.Node || m.Send.Number < at.Number || r.sender[r.index(m.Receive)] != r.index(m.Send) {
			t.Fatalf("the chain goes from %s to a message from %s to %s", at.Name(), m.Send.Name(), m.Receive.Name())
		}
		at = m.Receive
	}
	if arrives := at.Node == to.Node && at.Number <= to.Number && from != to; arrives != reaches {
		t.Fatalf("the chain from %s to %s ends at %s", from.Name(), to.Name(), at.Name())
	}
}

func (r *run) drawCut(t *rapid.T) (names []string, inside func(int) bool) {
	ends := map[string]uint64{}
	for _, node := range r.trace.Nodes() {
		ends[node] = rapid.Uint64Range(0, uint64(len(r.trace.byNode[node]))).Draw(t, "end")
		names = append(names, fmt.Sprint(node, ":", ends[node]))
	}
	return names, func(i int) bool { return r.events[i].Clock.Get(r.events[i].Node) <= ends[r.events[i].Node] }
}

func TestACutIsConsistentIfItHoldsItsPast(t *testing.T) {
	verdicts := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		namesSenders := rapid.Bool().Draw(t, "names senders")
		r := drawRun(t, namesSenders)
		names, inside := r.drawCut(t)
		closed, crossing := true, 0
		for i := range r.events {
			for earlier := range r.past[i] {
				closed = closed && (!inside(i) || inside(earlier))
			}
			if from := r.sender[i]; from >= 0 && inside(from) != inside(i) {
				crossing++
			}
		}
		cut, err := r.trace.Cut(names...)
		if verdicts[closed]++; err != nil || (len(cut.Breaking) == 0) != closed || cut.Last.Covers(cut.Closure) != closed {
			t.Fatalf("%v is closed: %v; %d messages break it; %v", names, closed, len(cut.Breaking), err)
		}
		for _, m := range cut.Breaking {
			if send, receive := r.index(m.Send), r.index(m.Receive); r.sender[receive] != send || inside(send) || !inside(receive) {
				t.Fatalf("%s to %s does not break %v", m.Send.Name(), m.Receive.Name(), names)
			}
		}
		if found := len(cut.Breaking) + len(cut.InFlight); namesSenders && found != crossing {
			t.Fatalf("found %d of the %d messages that cross %v", found, crossing, names)
		}
	})
	if len(verdicts) != 2 {
		t.Errorf("the cuts were all alike: %v", verdicts)
	}
}

const sample = `{"time":0,"type":"run","version":1}
{"time":1,"type":"send","node":"a","peer":"b","kind":"ping","clock":{"a":1}}
{"time":2,"type":"fault","text":"a storm"}
{"time":3,"type":"receive","node":"b","peer":"a","sent":1,"kind":"ping","clock":{"a":1,"b":1}}
{"time":4,"type":"log","node":"b","text":"two\nlines","clock":{"a":1,"b":2}}
{"time":5,"type":"receive","node":"a","clock":{"a":2,"b":2}}
`

func exported(t *testing.T, text string, limit int) string {
	t.Helper()
	trace, err := load(text)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := trace.WriteShiViz(&out, limit); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestShiViz(t *testing.T) {
	const want = `(?<host>\S*) (?<clock>{.*})\n(?<event>.*)

a {"a":1}
send ping to b
b {"a":1,"b":1}
receive ping from a:1
b {"a":1,"b":2}
log: two lines
`
	for _, text := range []string{sample, "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n\r\n"), strings.TrimSpace(sample)} {
		if got := exported(t, text, 3); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	}
}

func TestShiVizKeepsOddNamesApart(t *testing.T) {
	var text bytes.Buffer
	w := NewWriter(&text, NewHeader("test", ""))
	var clock logical.Vector
	odd := []string{"a b", "a_b", "a\nb", "a\u00a0b", "\uFFFD", `"} {`}
	for _, node := range slices.Concat(odd, odd) {
		clock.Tick(node)
		w.Write(Event{Type: "step", Node: node, Text: "x {\"x\":1}\u2028y", Clock: clock})
	}
	pattern, body, _ := strings.Cut(exported(t, text.String(), MaxEvents), "\n\n")
	counts := map[string]uint64{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(body, -1) {
		counts[match[1]]++
		if err := json.Unmarshal([]byte(match[2]), &clock); err != nil || clock.Get(match[1]) != counts[match[1]] || match[3][:4] != "step" {
			t.Errorf("event %d of its host is %q: %v", counts[match[1]], match[0], err)
		}
	}
	if len(counts) != len(odd) {
		t.Errorf("the hosts are %v", counts)
	}
}

func TestDamageIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ old, damaged, want string }{
		{`"version":1`, `"version":3`, "line 1: the trace has format 3"},
		{`"b":2}}` + "\n" + `{"time":5`, `"b":2}}{"time":5`, "line 5: " + `"{\"time\":4`},
		{`"a":2,"b":2}}` + "\n", `"a":2,"b` + "\n", "line 6: " + `"{\"time\":5`},
		{`{"time":2,"type":"fault","text":"a storm"}`, "null", `line 3: "null" is not one whole JSON object`},
		{`"type":"fault",`, "", "line 3: the event has no type"},
		{"storm", "st\xffrm", "line 3 is not UTF-8"},
		{`"time":3`, `"time":"3"`, `line 4: the field "time" cannot hold a JSON string`},
		{`{"a":1}`, `{"a":-1}`, `line 2: the field "clock" cannot hold a JSON number -1`},
		{`,"clock":{"a":1}`, "", "line 2: the event has no vector clock"},
		{`"node":"a","peer"`, `"peer"`, "line 2: the event has a clock, but no node"},
		{`{"a":1,"b":2}`, `{"a":1,"b":3}`, `line 5: this should be event 2 of "b", but its clock says 3`},
		{`{"a":1,"b":2}`, `{"b":2}`, `line 5: the clock of "b:2" is {"b":2}, but the events that lead to it give {"a":1,"b":2}`},
		{`{"a":1,"b":2}`, `{"a":2,"b":2}`, `line 5: the clock of "b:2"`},
		{`"sent":1`, `"sent":2`, `line 4: the clock of "b:1"`},
		{`"peer":"a","sent":1`, `"peer":"b","sent":1`, `line 4: the clock of "b:1"`},
		{`{"a":2,"b":2}`, `{"a":2,"b":2,"z":1}`, `line 6: "a:2" follows event 1 of "z", of which the trace has 0`},
		{sample, "", "has no event"},
	} {
		_, err := load(strings.Replace(sample, c.old, c.damaged, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %s", c.damaged, err, c.want)
		}
	}
}

func TestATraceThatIsCutAnywhereSaysSo(t *testing.T) {
	old := strings.Replace(sample, "storm", "störm ☂", 1)
	whole := strings.Replace(old, `"version":1`, `"version":2`, 1) + `{"type":"finish"}`
	check := func(text string, want Extent) {
		t.Helper()
		events := strings.Count(text+"\n", "}\n") - 1 - strings.Count(text, `"finish"}`)
		if trace, err := load(text); err != nil || trace.Extent != want || len(trace.Events) < events-1 || len(trace.Events) > events {
			t.Fatalf("%q gives %+v and %v, and is %v", text, trace, err, want)
		}
	}
	for end := strings.Index(whole, `{"time":2`); end < len(whole); end++ {
		check(whole[:end], CutShort)
	}
	check(whole, Complete)
	check(old, Unknown)
	check(strings.Join(strings.SplitAfter(old, "\n")[:4], ""), Unknown)
	check(old[:len(old)-5], CutShort)
	check(whole+"\n"+`{"type":"run","version":2}`, CutShort)
}

func TestAFileAboveTheLimitIsRefusedThoughItsTextIsShorter(t *testing.T) {
	name := filepath.Join(t.TempDir(), "utf16.jsonl")
	if err := os.WriteFile(name, []byte("\xff\xfe"+strings.Repeat("a\x00", 3<<18)), 0o600); err != nil {
		t.Fatal(err)
	}
	if text, err := readText(name, 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %d bytes and %v", len(text), err)
	}
}

// Clocks are nearly all of a large mesh's trace, so the time to open it follows their cost.
func TestAWideClockTakesFewAllocations(t *testing.T) {
	e := Event{Type: "step", Node: "0"}
	for node := range 1024 {
		e.Clock.Tick(fmt.Sprint(node))
	}
	line, err := json.Marshal(e)
	r := &Record{JSON: string(line)}
	allocations := testing.AllocsPerRun(5, func() { err = errors.Join(err, r.decode(&r.Event)) })
	if err != nil || !r.Clock.Equal(e.Clock) || allocations > 50 {
		t.Errorf("%v allocations give a clock of %d nodes, and %v", allocations, r.Clock.Len(), err)
	}
}

func TestLoadJoinsTheFilesOfADirectory(t *testing.T) {
	dir, lines := t.TempDir(), strings.SplitAfter(sample, "\n")
	for name, text := range map[string]string{"a.jsonl": lines[1] + lines[5], "b.jsonl": lines[3] + lines[4], "notes.txt": "?"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if trace, err := Load(dir); err != nil || trace.Events[3].Describe() != "receive from b:2" {
		t.Errorf("got %v, %v", trace, err)
	}
	if _, err := Load(filepath.Join(dir, "a.jsonl")); err == nil || !strings.Contains(err.Error(), "a file is missing") {
		t.Errorf("one file of two gives %v", err)
	}
}

type fullDisk struct{ writes int }

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes++
	return 0, os.ErrClosed
}

func TestWriterStopsAtItsFirstError(t *testing.T) {
	var disk fullDisk
	w := NewWriter(&disk, NewHeader("test", ""))
	if w.Write(Event{Type: "step"}); !errors.Is(w.Err(), os.ErrClosed) || disk.writes != 1 {
		t.Errorf("%d writes, and the error %v", disk.writes, w.Err())
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := load(text)
		if err != nil {
			return
		}
		var known logical.Vector
		for _, r := range trace.Events {
			if r.Node != "" && (known.Tick(r.Node) != r.Number || !known.Covers(r.Clock)) {
				t.Errorf("%s is listed before one of its causes", r.Name())
			}
		}
	})
}

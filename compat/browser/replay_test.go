package browser

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/testing/testkit"
)

// mostElements bounds what a page may draw, however long its trace.
const mostElements = 2500

func replay(t testing.TB, file string) (page, *causal.Trace) {
	t.Helper()
	trace, err := causal.Load(file)
	testkit.Must(t, err)
	p := open(t, serve(t, "trace", "view", file).URL)
	p.await("#event", "Place")
	return p, trace
}

// viewChange returns a run whose first change of view succeeds, with the indexes of the events
// at which that begins and at which the new primary leads.
func viewChange(t *testing.T) (file string, begins, leads int) {
	for seed := range 50 {
		file = record(t, "store", "--engine", "pbft", "--nodes", "4", "--faults", "crash", "--duration", "3s", "--seed", fmt.Sprint(seed+1))
		trace, err := causal.Load(file)
		testkit.Must(t, err)
		begins = slices.IndexFunc(trace.Events, func(r *causal.Record) bool { return r.Kind == "view-change" })
		leads = slices.IndexFunc(trace.Events, func(r *causal.Record) bool { return strings.Contains(r.JSON, `"term":2,"state":{"role":"leader"`) })
		if begins >= 0 && leads > begins && strings.Contains(trace.Events[begins].JSON, `"term":2,`) {
			return file, begins, leads
		}
	}
	t.Fatal("no run changes view")
	return "", 0, 0
}

func TestScrubbingAViewChange(t *testing.T) {
	t.Parallel()
	file, begins, leads := viewChange(t)
	p, trace := replay(t, file)
	p.await("#event", "View1") // it opens where the first begins
	p.slide("#scrub", begins)
	p.await("#event", "^"+trace.Events[begins].Name()+" sends view-change")
	view := p.await("#turns [aria-current]", `The change to view (\d+) begins`)[1]
	if strings.Contains(p.text(".log .status"), "leader · view "+view) {
		t.Fatalf("view %s has a leader before it has begun", view)
	}
	p.slide("#scrub", leads)
	leader := trace.Events[leads].Node
	p.await(fmt.Sprintf(".log[data-node=%s] .status", leader), "^leader · view "+view+"$")
	p.await("#turns [aria-current]", leader+" leads in view "+view)

	p.press("#scrub", kb.ArrowRight)
	p.await("#event", "^"+trace.Events[leads+1].Name()+" ")
	p.slide("#scrub", min(leads+40, len(trace.Events)-1))
	p.portray("replay")
	before := p.text("#event")
	p.press("#play", kb.Enter)
	p.until(`document.querySelector("#event").textContent !== %q`, before)
}

// The page works out causes for itself, and must agree with package causal.
func TestPastsAndCutsAgreeWithTheClocks(t *testing.T) {
	t.Parallel()
	p, trace := replay(t, record(t, "store", "--nodes", "3", "--duration", "2s", "--faults", "reordering,duplication,loss"))
	verdicts := map[bool]int{}
	for at := 50; at < len(trace.Events); at += len(trace.Events) / 8 {
		event := trace.Events[at]
		if event.Node == "" {
			continue
		}
		p.slide("#scrub", at)
		var clock []string
		for node, count := range event.Clock.All() {
			clock = append(clock, fmt.Sprint(node, ":", count))
		}
		p.await("#vector", "^"+strings.Join(clock, " ")+"$")
		for _, drawn := range eval[[][2]int](p, `[...document.querySelectorAll(".event")].map((e) => [+e.dataset.event, +e.classList.contains("past")])`) {
			if other := trace.Events[drawn[0]]; event.Clock.Covers(other.Clock) != (drawn[1] == 1) {
				t.Errorf("at %s, %s is wrongly lit or unlit", event.Name(), other.Name())
			}
		}

		p.press("[data-cut=place]", kb.Enter)
		p.await("#cut-verdict", "^Consistent")
		from := p.centre(".handle")
		p.do(chromedp.DragAndDropXY(from.X, from.Y, from.X-400, from.Y, 2))
		verdicts[checkCut(p, trace)]++
		p.press(".handle:last-child", kb.ArrowRight)
		if !checkCut(p, trace) {
			if verdicts[false] == 1 {
				p.portray("cut")
			}
			p.press("[data-cut=close]", kb.Enter)
			verdicts[checkCut(p, trace)]++
		}
		p.press("[data-cut=remove]", kb.Enter)
	}
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Errorf("the cuts were not of both kinds: %v", verdicts)
	}
}

func checkCut(p page, trace *causal.Trace) (consistent bool) {
	p.t.Helper()
	names := trace.Nodes()
	for i, held := range eval[[]string](p, `[...document.querySelectorAll(".handle")].map((e) => e.getAttribute("aria-valuenow"))`) {
		names[i] += ":" + held
	}
	cut, err := trace.Cut(names...)
	testkit.Must(p.t, err)
	if len(cut.Breaking) > 0 {
		p.await("#cut-verdict", "^Not consistent. In the cut, "+cut.Breaking[0].Receive.Name()+" ")
		return false
	}
	p.await("#cut-verdict", fmt.Sprintf("^Consistent.* with %d messages? in flight", len(cut.InFlight)))
	return true
}

func TestEachKindOfRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, args, title, nodes string }{
		{"paxos", "store --engine paxos --nodes 3 --duration 1s", "Multi-Paxos on . nodes", "ballot"},
		{"pow", "ledger --engine pow --nodes 4", "Proof of work on . nodes", `minerends at \d`},
		{"gears", "gear --nodes 5 --seed 3", "Gears on 5 nodes", "gear|sends|receives"},
		{"flow", "mesh --topology grid:6x5 --method flow --loss 0.2 --max-rounds 30", "Averaging .flow. on 30 nodes", `\d\.\d`},
		{"lock", "mesh --topology ring:4 --method lock", "Averaging .lock. on 4 nodes", `\d\.\d`},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, trace := replay(t, record(t, strings.Fields(c.args)...))
			p.await("h1", c.title)
			p.slide("#scrub", len(trace.Events)/3)
			p.await("#nodes", c.nodes)
			p.portray("replay-" + c.name)
		})
	}
}

// lagging has a leader far ahead of one member, and six faults of which only the second heals.
const lagging = `{"type":"run","version":2,"workload":"store","engine":"raft"}
{"type":"state","node":"n1","term":7,"state":{"role":"leader","leader":"n1","last":486,"decided":474,"applied":470,"terms":[[1,1],[40,2],[90,3],[150,4],[200,5],[300,6],[480,7]]},"clock":{"n1":1}}
{"type":"state","node":"n2","term":7,"state":{"role":"follower","leader":"n1","last":12,"decided":9,"applied":8,"terms":[[1,1]]},"clock":{"n2":1}}
{"type":"fault","id":1,"blow":1,"lasts":true,"text":"blow 1"}
{"type":"fault","id":1,"blow":2,"lasts":true,"text":"blow 2"}
{"type":"fault","id":1,"blow":3,"lasts":true,"text":"blow 3"}
{"type":"fault","id":2,"blow":4,"lasts":true,"text":"blow 4"}
{"type":"fault","id":3,"blow":5,"lasts":true,"text":"blow 5"}
{"type":"fault","id":4,"blow":6,"lasts":true,"text":"blow 6"}
{"type":"heal","id":1,"blow":2}
{"type":"end","node":"n1","clock":{"n1":2}}
{"type":"start","node":"n1","clock":{"n1":3}}
{"type":"finish"}
`

func replayText(t *testing.T, text string) page {
	t.Helper()
	file := filepath.Join(t.TempDir(), "run.jsonl")
	testkit.Must(t, os.WriteFile(file, []byte(text), 0o600))
	p, _ := replay(t, file)
	return p
}

func TestEveryLogAndFaultIsInSight(t *testing.T) {
	t.Parallel()
	p := replayText(t, lagging)
	p.slide("#scrub", 7)
	p.await("#faults li", "^blow 1\nblow 2\nblow 3\nblow 4\nblow 5\nblow 6$")
	p.slide("#scrub", 8)
	p.await("#faults li", "^blow 1\nblow 3\nblow 4\nblow 5\nblow 6$")
	p.await(".log p", "^n1leader · term 7ends at 486 · decided 474 · applied 470\nn2follower · term 7led by n1ends at 12 · decided 9 · applied 8$")
	const inSight = `[...document.querySelectorAll("[data-node=n2] .slot")].every((e) => e.getBoundingClientRect().left >= document.querySelector(".logs").getBoundingClientRect().left)`
	if p.count("[data-node=n2] .undecided") == 0 || !eval[bool](p, inSight) {
		t.Error("the end of the lagging log is out of sight")
	}
	p.portray("replay-lagging")
	p.do(chromedp.EmulateViewport(narrow, tall))
	p.until(`!%s`, inSight)
	p.until(`(document.querySelector(".logs").scrollLeft = -9999) && %s`, inSight)

	p.slide("#scrub", 9)
	p.await("[data-node=n1] .status", "^down$")
	p.slide("#scrub", 10)
	p.await("[data-node=n1] p", "^n1starting$")
}

func TestOnlyACompleteTraceHasAVerdict(t *testing.T) {
	t.Parallel()
	head := strings.TrimSuffix(lagging, `{"type":"finish"}`+"\n")
	for _, c := range []struct{ name, text, summary, caveat string }{
		{"complete", lagging, "6 faults, and no violation.$", "^$"},
		{"head", head, `6 faults\.$`, "^This trace is cut short"},
		{"torn", head[:len(head)-9], `6 faults\.$`, "^This trace is cut short"},
		{"old", strings.Replace(head, `"version":2`, `"version":1`, 1), `6 faults\.$`, "may or may not hold all of it. It does not record every append"},
	} {
		p := replayText(t, c.text)
		p.await("#summary", c.summary)
		p.await("#caveat:not([hidden])", c.caveat)
		p.portray("replay-" + c.name)
	}
}

func TestThePlaceIsInTheAddress(t *testing.T) {
	t.Parallel()
	p := replayText(t, lagging)
	p.slide("#scrub", 4)
	p.until(`location.hash === "#event=5"`)
	p.reload()
	p.await("#event", "Place5 of 11")
	eval[string](p, `location.hash = "#event=99"`)
	p.await("#event", "Place11 of 11")
	p.until(`location.hash === "#event=11"`)
}

func TestReportOfAViolation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "run.jsonl"), []byte(`{"type":"run","version":1,"text":"</code><!--<script>"}
{"time":1,"type":"send","node":"</script>","peer":"b","kind":"{{style}}","clock":{"</script>":1}}
{"time":2,"type":"receive","node":"b","peer":"</script>","sent":1,"clock":{"</script>":1,"b":1}}
{"time":3,"type":"violation","kind":"agreement","text":"slot 7 was decided as <b>x</b> and as y"}
{"time":4,"type":"log","node":"b","text":"\u202eafter","clock":{"</script>":1,"b":2}}
`), 0o600))
	command(t, "trace", "view", filepath.Join(dir, "run.jsonl"), "--html", filepath.Join(dir, "run.html"))
	html, err := os.ReadFile(filepath.Join(dir, "run.html"))
	testkit.Must(t, err)
	// The page is opened from disk, with nothing beside it. It has even been mailed, and got CRLFs.
	mailed := filepath.Join(t.TempDir(), "report.html")
	testkit.Must(t, os.WriteFile(mailed, bytes.ReplaceAll(html, []byte("\n"), []byte("\r\n")), 0o600))
	p := open(t, (&url.URL{Scheme: "file", Path: mailed}).String())
	p.await("#event", `^</script>:1 sends \{\{style}} to b`)
	p.click("#to-violation")
	p.await("#event", "Violation of agreement: slot 7 was decided as <b>x</b> and as y")
	p.until(`location.hash === "#event=3"`)
	p.await("#cut-verdict", "has no causal past")
	p.await("#nearby", `"\\u202eafter"`)
	p.press("#network", kb.ArrowDown)
	p.await("#event", `^</script>:1 sends`)
	p.press("#network", kb.ArrowDown)
	p.await("#event", `^b:1 receives`)
	p.press("#to-violation", kb.Enter)
	p.portray("violation")
}

// Of twenty nodes only sixteen have a line. The hub hears from all of them in one event.
func TestEveryMessageOfADrawnEventShows(t *testing.T) {
	t.Parallel()
	var text bytes.Buffer
	w := causal.NewWriter(&text, causal.NewHeader("gear", ""))
	hub := causal.Event{Type: causal.TypeReceive, Node: "a"}
	const senders = 19
	for i := range senders {
		e := causal.Event{Type: causal.TypeSend, Node: fmt.Sprint("n", i), Peer: "a"}
		e.Clock.Tick(e.Node)
		w.Write(e)
		hub.Clock.Merge(e.Clock)
	}
	hub.Clock.Tick("a")
	w.Write(hub)
	file := filepath.Join(t.TempDir(), "hub.jsonl")
	testkit.Must(t, os.WriteFile(file, text.Bytes(), 0o600))
	p, _ := replay(t, file)
	p.slide("#scrub", senders)
	p.await("#event", fmt.Sprint("Causal past", senders, " events"))
	// An arrow is a shaft and a head.
	if strokes := strings.Count(eval[string](p, `document.querySelector(".message.past").getAttribute("d")`), "M"); strokes != 2*senders {
		t.Errorf("%d messages are drawn in %d strokes", senders, strokes)
	}
}

// longTrace has a token go round five nodes.
func longTrace(t testing.TB, events int) string {
	var text bytes.Buffer
	w := causal.NewWriter(&text, causal.NewHeader("gear", ""))
	var e causal.Event
	for i := 0; i < events; i += 2 {
		from, to := fmt.Sprint("n", i/2%5), fmt.Sprint("n", (i/2+1)%5)
		e.Time, e.Type, e.Node, e.Peer, e.Sent = int64(i), causal.TypeSend, from, to, 0
		sent := e.Clock.Tick(from)
		w.Write(e)
		e.Time, e.Type, e.Node, e.Peer, e.Sent = int64(i+1), causal.TypeReceive, to, from, sent
		e.Clock.Tick(to)
		w.Write(e)
	}
	file := filepath.Join(t.TempDir(), "long.jsonl")
	testkit.Must(t, os.WriteFile(file, text.Bytes(), 0o600))
	return file
}

func TestLongTraceDrawsLittle(t *testing.T) {
	t.Parallel()
	p := open(t, serve(t, "trace", "view", longTrace(t, 100_000)).URL)
	p.await("#event", "Place1 of 100,000")
	p.slide("#scrub", 99_999)
	p.await("#event", "Causal past99,999 events")
	if n := p.count("*"); n > mostElements {
		t.Errorf("the page has %d elements", n)
	}
}

// BenchmarkScrub is a jump to a far event of a real run, with the page laid out again.
func BenchmarkScrub(b *testing.B) {
	for _, args := range []string{"store --nodes 5 --seed 7 --duration 70s", "mesh --topology grid:32x32 --method flow --max-rounds 12"} {
		workload := strings.Fields(args)[0]
		b.Run(workload, func(b *testing.B) {
			p, trace := replay(b, record(b, strings.Fields(args)...))
			at, report := 0, p.meter(b)
			for b.Loop() {
				at = (at + 7919) % len(trace.Events)
				p.slide("#scrub", at)
				eval[int](p, "document.body.offsetHeight")
			}
			report()
			b.ReportMetric(float64(len(trace.Events)), "events")
			p.portray("replay-large-" + workload)
		})
	}
}

package web

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/clock/causal"
	"github.com/synod/synod/internal/testing/testkit"
)

const sampleTrace = `{"type":"run","version":1,"workload":"store","engine":"pbft"}
{"time":10,"type":"fault","id":1,"kind":"crash","text":"n9 is killed"}
{"time":11,"type":"send","node":"n10","peer":"n2","kind":"view-change","term":2,"clock":{"n10":1}}
{"time":11,"type":"send","node":"n10","peer":"gone","kind":"view-change","term":2,"clock":{"n10":2}}
{"time":12,"type":"receive","node":"n2","peer":"n10","sent":1,"clock":{"n10":1,"n2":1}}
{"time":13,"type":"state","node":"n2","term":2,"state":{"role":"leader","last":3,"decided":1,"terms":[[1,1],[3,2]]},"clock":{"n10":1,"n2":2}}
{"time":14,"type":"state","node":"n2","term":"another writer's","state":7,"clock":{"n10":1,"n2":3}}
{"time":15,"type":"heal","id":1}
{"time":16,"type":"violation","kind":"agreement","text":"</script>"}
`

func loadText(t *testing.T, text string) *causal.Trace {
	path := filepath.Join(t.TempDir(), "trace")
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return testkit.Value(causal.Load(path))
}

func TestRecording(t *testing.T) {
	r := record(loadText(t, sampleTrace))
	testkit.Same(t, "nodes", lists.Map(r.Nodes, func(p place) string { return p.Name }), "[n2 n10]")
	testkit.Same(t, "events", []any{r.Events.Time, r.Events.Node, r.Events.Peer}, "[[0 1 1 2 3 4 5 6] [-1 1 1 0 0 0 -1 -1] [-1 0 -1 1 -1 -1 -1 -1]]")
	testkit.Same(t, "links and messages", []any{r.Links, r.Messages}, "[[[0 1]] [[1 3]]]")
	testkit.Same(t, "states", r.States, []nodeState{{Event: 4, Role: "leader", Last: 3, Decided: 1, Terms: [][2]uint64{{1, 1}, {3, 2}}}})
	testkit.Same(t, "marks", r.Marks, []mark{
		{0, "fault", "n9 is killed", 6, 0}, {1, "election", "The change to view 2 begins", 0, 0}, {4, "leader", "n2 leads in view 2", 0, 0},
		{6, "heal", "Over: n9 is killed", 0, 0}, {7, "violation", "agreement: </script>", 0, 0},
	})
	testkit.Same(t, "what is known of a trace of version 1", []any{r.Extent, r.Sparse}, "[unknown true]")
}

func TestEachBlowHasItsOwnEnd(t *testing.T) {
	const blows = `{"type":"start","node":"n1","clock":{"n1":1}}
{"type":"fault","id":4,"blow":1,"text":"an ambush is laid"}
{"type":"fault","id":4,"blow":2,"lasts":true,"text":"first"}
{"type":"fault","id":4,"blow":3,"lasts":true,"text":"second"}
{"type":"heal","id":4,"blow":2}
`
	r := record(loadText(t, `{"type":"run","version":2}`+"\n"+blows))
	testkit.Same(t, "marks", r.Marks, []mark{
		{1, "fault", "an ambush is laid", 0, 0}, {2, "fault", "first", 4, 0}, {3, "fault", "second", 5, 0}, {4, "heal", "Over: first", 0, 0},
	})
	testkit.Same(t, "what is known", []any{r.Extent, r.Sparse}, "[cut short false]")

	old := regexp.MustCompile(`,"blow":\d(,"lasts":true)?`).ReplaceAllString(blows, "") + strings.Repeat(`{"type":"heal","id":4}`+"\n", 2)
	r = record(loadText(t, `{"type":"run","version":1}`+"\n"+old))
	testkit.Same(t, "marks of version 1", r.Marks[:4], []mark{
		{1, "fault", "an ambush is laid", 6, 4}, {2, "fault", "first", 6, 4}, {3, "fault", "second", 6, 4},
		{4, "heal", "Over: one of several blows; the trace does not say which", 0, 0},
	})
}

func TestReplayNeedsNothingElse(t *testing.T) {
	html := testkit.Value(NewReplay(loadText(t, sampleTrace))).HTML
	testkit.Same(t, "ends of scripts", strings.Count(html, "</script"), 2)
	if left := regexp.MustCompile(`(?m)^(import|export) .*|\{\{\w+}}| src=|href="[^d]|fetch\(`).FindString(html); left != "" {
		t.Errorf("the page has %q", left)
	}
	script := regexp.MustCompile(`(?s)<script type="module">(.*)</script>`).FindStringSubmatch(html)[1]
	if !strings.Contains(html, "script-src "+hashOf(script)) {
		t.Error("the policy does not name the script")
	}
}

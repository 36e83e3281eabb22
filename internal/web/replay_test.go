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

func loadSample(t *testing.T) *causal.Trace {
	path := filepath.Join(t.TempDir(), "trace")
	testkit.Must(t, os.WriteFile(path, []byte(sampleTrace), 0o600))
	return testkit.Value(causal.Load(path))
}

func TestRecording(t *testing.T) {
	r := record(loadSample(t))
	testkit.Same(t, "nodes", lists.Map(r.Nodes, func(p place) string { return p.Name }), "[n2 n10]")
	testkit.Same(t, "events", []any{r.Events.Time, r.Events.Node, r.Events.Peer}, "[[0 1 1 2 3 4 5 6] [-1 1 1 0 0 0 -1 -1] [-1 0 -1 1 -1 -1 -1 -1]]")
	testkit.Same(t, "links and messages", []any{r.Links, r.Messages}, "[[[0 1]] [[1 3]]]")
	testkit.Same(t, "states", r.States, []nodeState{{Event: 4, Role: "leader", Last: 3, Decided: 1, Terms: [][2]uint64{{1, 1}, {3, 2}}}})
	testkit.Same(t, "marks", r.Marks, []mark{
		{0, "fault", "n9 is killed", 6}, {1, "election", "The change to view 2 begins", 0}, {4, "leader", "n2 leads in view 2", 0},
		{6, "heal", "Over: n9 is killed", 0}, {7, "violation", "agreement: </script>", 0},
	})
}

func TestReplayNeedsNothingElse(t *testing.T) {
	html := testkit.Value(NewReplay(loadSample(t))).HTML
	testkit.Same(t, "ends of scripts", strings.Count(html, "</script"), 2)
	if left := regexp.MustCompile(`(?m)^(import|export) .*|\{\{\w+}}| src=|href="[^d]|fetch\(`).FindString(html); left != "" {
		t.Errorf("the page has %q", left)
	}
	script := regexp.MustCompile(`(?s)<script type="module">(.*)</script>`).FindStringSubmatch(html)[1]
	if !strings.Contains(html, "script-src "+hashOf(script)) {
		t.Error("the policy does not name the script")
	}
}

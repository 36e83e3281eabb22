package auth

import (
	"strings"
	"testing"

	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestPutsAndGetsAreJudged(t *testing.T) {
	b := testkit.Value(parse([]string{"-dir", t.TempDir(), "-rounds=1", "-duration=20ms", "-callers=2", "-keys=128", "-allow-elections"}))
	guarded := testkit.Value(rig.Build(rig.Synod, t.TempDir()))
	unguarded := guarded
	unguarded.Name = open
	testkit.Must(t, b.measure(t.Context(), []testcluster.System{guarded, unguarded}))
	if report := b.report(); strings.Count(report, "at least 0.9x: ") != len(workloads) {
		t.Errorf("the report is:\n%s", report)
	}
}

package compare

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

var built testcluster.System

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == rig.Nothing {
		panic(ServeNothing(context.Background(), os.Args[2:]))
	}
	testcluster.Main(m, func(dir string) (err error) {
		built, err = testcluster.Synod(dir)
		built.Args = append(built.Args, "--snapshot-after=64KiB") // so that it takes snapshots of little data
		return err
	})
}

func tinyComparison(t *testing.T, args ...string) *comparison {
	return testkit.Value(parse(append([]string{
		"-dir", t.TempDir(), "-charts", t.TempDir(), "-rounds=1", "-duration=20ms", "-rest=1ms", "-callers=2",
		"-keys=128", "-watchers=5", "-snapshot-keys=128", "-list-keys=1100", "-list-stride=2", "-allow-elections",
	}, args...)))
}

func TestEveryRowOfTheComparisonIsMeasured(t *testing.T) {
	t.Parallel()
	c := tinyComparison(t, "-systems=synod,nothing")
	testkit.Must(t, c.measure(t.Context(), []testcluster.System{built, testkit.Value(c.build(rig.Nothing, ""))}))
	// Four rows for each steady load and the updates, three for each episode and memory, two for the listing and the pauses.
	testkit.Same(t, "the number of figures", len(c.sheet.Figures), 6*4+4*3+2*2)
	for _, f := range slices.Concat(c.sheet.Figures, slices.Collect(maps.Keys(c.targets()))) {
		if values := c.sheet.Values(rig.Synod, f); len(values) != 1 || values[0] < 0 {
			t.Errorf("%v has the values %v", f, values)
		}
	}
	testkit.Must(t, c.draw())
	for _, chart := range []string{"nothing.svg", "engines.svg"} {
		testkit.Value(os.Stat(filepath.Join(string(c.Charts), chart)))
	}
}

func TestEveryMemberIsProfiled(t *testing.T) {
	t.Parallel()
	c := tinyComparison(t, "-systems=synod", "-workloads=put-one", "-cpuprofile", t.TempDir())
	testkit.Must(t, c.measure(t.Context(), []testcluster.System{built}))
	files, err := filepath.Glob(filepath.Join(c.ProfileDir, "synod-put-one-round1-*.prof"))
	if err != nil || len(files) != 3 || !strings.HasSuffix(files[0], "-leader.prof") {
		t.Fatalf("the profiles are %v, %v", files, err)
	}
	content, err := os.ReadFile(files[0])
	testkit.Must(t, err)
	_, err = profile.ParseData(content)
	testkit.Must(t, err)
}

func TestAnyBinaryCanStandForTheRelease(t *testing.T) {
	t.Parallel()
	c := tinyComparison(t, "-systems=synod,release", "-workloads=put-one", "-release-binary", built.Binary)
	testkit.Must(t, c.measure(t.Context(), []testcluster.System{built, testkit.Value(c.build(rig.Release, ""))}))
	wantInReport(t, c, "| synod / release |", "at least 0.95x: ")
}

func TestBadComparisonsAreRefused(t *testing.T) {
	for _, arg := range []string{"-systems=synod,synod", "-systems=zookeeper", "-workloads=puts", "-rounds=0", "-keys=1", "scael"} {
		if _, err := parse([]string{arg}); err == nil {
			t.Errorf("%s was accepted", arg)
		}
	}
}

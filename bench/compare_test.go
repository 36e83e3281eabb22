package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

var built testcluster.System

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == nothingName {
		panic(serveNothing(context.Background(), os.Args[2:]))
	}
	testcluster.Main(m, func(dir string) (err error) {
		built, err = testcluster.Synod(dir)
		return err
	})
}

// tinySynod takes snapshots of little data.
func tinySynod() testcluster.System {
	system := built
	system.Args = slices.Concat(system.Args, []string{"--snapshot-after=64KiB"})
	return system
}

func tinyComparison(t *testing.T, args ...string) *comparison {
	c := &comparison{results: results{}}
	testkit.Must(t, c.parse(append([]string{
		"-dir", t.TempDir(), "-charts", t.TempDir(), "-rounds=1", "-duration=20ms", "-rest=1ms", "-callers=2",
		"-keys=128", "-watchers=5", "-snapshot-keys=128", "-list-keys=1100", "-list-stride=2", "-allow-elections",
	}, args...)))
	return c
}

// wantCharts checks that each is well formed, and has text of a set width.
func wantCharts(t *testing.T, dir charts, names ...string) {
	t.Helper()
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join(string(dir), name+".svg"))
		testkit.Must(t, err)
		var svg struct {
			Text []struct {
				Width float64 `xml:"textLength,attr"`
			} `xml:"g>text"`
		}
		if err := xml.Unmarshal(content, &svg); err != nil || len(svg.Text) == 0 || svg.Text[0].Width == 0 {
			t.Errorf("the chart %s has the texts %v, %v", name, svg.Text, err)
		}
	}
}

func TestEveryRowOfTheComparisonIsMeasured(t *testing.T) {
	t.Parallel()
	c := tinyComparison(t, "-systems=synod,nothing")
	nothing, err := buildSystem(nothingName, "")
	testkit.Must(t, err)
	testkit.Must(t, c.measure(t.Context(), []testcluster.System{tinySynod(), nothing}))
	for _, r := range c.rows() {
		if values := c.results.of(synodName, r.figure); len(values) != 1 || values[0] < 0 {
			t.Errorf("%s has the values %v", r.figure, values)
		}
	}
	testkit.Must(t, c.draw())
	wantCharts(t, c.charts, "nothing", "engines")
}

func TestEveryMemberIsProfiled(t *testing.T) {
	t.Parallel()
	c := tinyComparison(t, "-systems=synod", "-workloads=put-one", "-cpuprofile", t.TempDir())
	testkit.Must(t, c.measure(t.Context(), []testcluster.System{tinySynod()}))
	files, err := filepath.Glob(filepath.Join(c.profileDir, "synod-put-one-round1-*.prof"))
	if err != nil || len(files) != 3 || !strings.HasSuffix(files[0], "-leader.prof") {
		t.Fatalf("the profiles are %v, %v", files, err)
	}
	content, err := os.ReadFile(files[0])
	testkit.Must(t, err)
	_, err = profile.ParseData(content)
	testkit.Must(t, err)
}

func TestGetsMeetEitherTarget(t *testing.T) {
	const figure = "get-leader/rate"
	for _, c := range []struct {
		etcd, nothing float64
		want          string
	}{{70, 200, "(it is 50%): met"}, {90, 110, "(it is 91%): met"}, {90, 200, "(it is 50%): **missed**"}} {
		r := results{{synodName, figure}: {100}, {etcdName, figure}: {c.etcd}, {nothingName, figure}: {c.nothing}}
		if got := r.orShare(goalRow("", figure)).target.judge(r.ratios(figure)); !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestBadComparisonsAreRefused(t *testing.T) {
	for _, arg := range []string{"-systems=synod,synod", "-systems=zookeeper", "-workloads=puts", "-rounds=0", "-keys=1", "scael"} {
		if new(comparison).parse([]string{arg}) == nil {
			t.Errorf("%s was accepted", arg)
		}
	}
}

package compare

import (
	"strings"
	"testing"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
)

// found returns a comparison with the given values of one figure.
func found(f report.Figure, values map[string][]float64) *comparison {
	c := &comparison{sheet: report.NewSheet()}
	c.systems = []string{rig.Synod, rig.Etcd}
	for system, rounds := range values {
		for _, value := range rounds {
			c.sheet.Column(system).Add(f.Subject, f.Measure, value)
		}
	}
	return c
}

func wantInReport(t *testing.T, c *comparison, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if text := c.report(); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestReportJudgesRatiosWithinRounds(t *testing.T) {
	wantInReport(t, found(rateOf(workload.PutLeader), map[string][]float64{rig.Synod: {19_000, 30_000, 38_000}, rig.Etcd: {10_000, 12_000, 20_000}}),
		"| 30,000 | 12,000 | 1.90x (1.90-2.50) | at least 2.5x: **missed** |")
	wantInReport(t, found(report.Of(workload.PutLeader.Title, load.P99), map[string][]float64{rig.Synod: {10, 20, 30}, rig.Etcd: {40, 40, 20}}),
		"| 20 | 40 | 0.50x (0.25-1.50) | at most 0.5x: met |")
	wantInReport(t, found(report.Of(memory, freshMemory), map[string][]float64{rig.Synod: {49, 51, 52}}),
		"| 51 |  |  | under 50 MB: **missed** |")
}

func TestReportJudgesTheEngines(t *testing.T) {
	wantInReport(t, found(rateOf(workload.PutLeader), map[string][]float64{rig.Synod: {100}, paxos: {95}, pbft: {40}, rig.Etcd: {50}, single: {120}}),
		"| paxos / synod | puts to the leader | 0.95x | at least 0.9x: met |",
		"| pbft / etcd | puts to the leader | 0.80x | at least 1x: **missed** |",
		"| pbft / single | puts to the leader | 0.33x | overhead 200% |")
}

func TestGetsMeetEitherTarget(t *testing.T) {
	for _, c := range []struct {
		etcd, nothing float64
		want          string
	}{{70, 200, "(it is 50%): met"}, {90, 110, "(it is 91%): met"}, {90, 200, "(it is 50%): **missed**"}} {
		wantInReport(t, found(rateOf(workload.GetLeader), map[string][]float64{rig.Synod: {100}, rig.Etcd: {c.etcd}, rig.Nothing: {c.nothing}}), c.want)
	}
}

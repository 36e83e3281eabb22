package search

import (
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

func TestAFaultStrikesAtTheMomentThatItAwaits(t *testing.T) {
	for _, c := range []struct {
		cause        fault.Kind
		awaits, want string
	}{
		{fault.Snapshot, string(cluster.Snapshotting), string(cluster.Snapshotting)},
		{fault.Succession, string(cluster.Elected), string(cluster.Elected)},
		{fault.Crash, string(cluster.Recovering), string(cluster.Recovering)},
		{fault.Succession, rarePath, "takes the path"},
	} {
		t.Run(c.awaits, func(t *testing.T) {
			const at, length = DefaultLength / 5, DefaultLength / 100
			cfg := Config{Nodes: 3, Length: 2 * at, Rate: 10, NewWorkload: func() Workload { return new(chainWorkload) }}
			cfg.Schedule = func(Config, uint64) fault.Schedule {
				return fault.NewSchedule([]fault.Fault{
					{Kind: fault.Pause.Name, At: at, Length: length, Awaits: c.awaits},
					{Kind: c.cause.Name, At: at + length, Length: length},
				})
			}
			result := Run(cfg, 1)
			i := slices.IndexFunc(result.Inflicted, func(f fault.Inflicted) bool { return f.Kind == fault.Pause.Name })
			if result.Violation != nil || i < 0 || !strings.Contains(result.Inflicted[i].What, c.want) || result.Inflicted[i].At <= at {
				t.Errorf("the run has the faults %v, and the violation %v", result.Inflicted, result.Violation)
			}
		})
	}
}

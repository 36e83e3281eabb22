package scale

import (
	"context"
	"errors"
	"fmt"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/testing/testcluster"
)

// members measures puts to clusters of each size.
func (s *scaling) members(ctx context.Context) error {
	sheet := report.NewSheet()
	for round := 1; round <= s.rounds; round++ {
		for _, n := range s.memberCounts {
			many, one := workload.PutLeader, workload.PutOne
			many.Title, one.Title = fmt.Sprint(n, " members"), fmt.Sprint(n, " members and one caller")
			err := plan.Turns(round, s.systems, func(system testcluster.System) error {
				return s.With(ctx, testcluster.Config{System: system, Size: int(n)}, sheet, fmt.Sprint("round", round, "-of-", n), func(r rig.Rig) error {
					return workload.RunAll(ctx, r, many, one)
				})
			})
			if err != nil {
				return err
			}
		}
	}
	var bars report.Bars
	for _, n := range s.memberCounts {
		title := fmt.Sprint(n, " members")
		s.sideBySide(&bars, title, sheet, report.Of(title, load.Rate))
	}
	introduction := fmt.Sprintf("Puts by %d callers to the leader; medians of %d rounds of %v. All members share the machine.", s.Callers, s.rounds, s.Duration)
	return errors.Join(s.showAgainstEtcd(introduction, sheet, nil), s.Charts.Bars("members", "Larger clusters", "puts per second", bars))
}

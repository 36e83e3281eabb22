package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

const (
	roundTrip  = 20 * time.Millisecond
	roundTrips = "p50, in round trips"
	// pipelined bounds a put, in round trips, while others are in flight. A leader that
	// waited for one batch before it sent the next would need about two.
	pipelined = 1.5
)

// distance measures puts to the leader of members that are a round trip apart. The callers are beside it.
func (s *scaling) distance(ctx context.Context) error {
	few := max(1, s.Callers/8) // so few that the processor does not limit them
	sheet, crowds := report.NewSheet(), slices.Compact([]int{1, few, s.Callers})
	err := plan.Rounds(s.rounds, s.systems, func(round int, system testcluster.System) error {
		return s.With(ctx, testcluster.Config{System: system, Size: 3, Delay: roundTrip / 2}, sheet, fmt.Sprint("round", round), func(r rig.Rig) error {
			for _, r.Callers = range crowds {
				puts, err := workload.Calls{Name: fmt.Sprint("put-", r.Callers), Title: byCallers(r.Callers)}.Run(ctx, r)
				if err != nil {
					return err
				}
				if puts.Quantile(0) < roundTrip {
					return fmt.Errorf("a put took %v, which is less than a round trip", puts.Quantile(0))
				}
				r.Results.Add(byCallers(r.Callers), roundTrips, puts.Value(load.P50)/report.Ms(roundTrip))
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	var bars report.Bars
	for _, callers := range crowds {
		s.sideBySide(&bars, byCallers(callers), sheet, report.Of(byCallers(callers), load.Rate))
	}
	title := fmt.Sprintf("Three members, a round trip of %v apart", roundTrip)
	introduction := fmt.Sprintf("%s, with callers that put beside the leader; medians of %d rounds of %v.\n"+
		"Without pipelining, a put among others would take about two round trips.", title, s.rounds, s.Duration)
	return errors.Join(
		s.showAgainstEtcd(introduction, sheet, report.Targets{report.Of(byCallers(few), roundTrips): report.Under(pipelined, "")}),
		s.Charts.Bars("distance", title, "puts per second", bars))
}

func byCallers(n int) string { return fmt.Sprint("callers: ", n) }

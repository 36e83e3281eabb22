package scale

import (
	"context"
	"errors"
	"fmt"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
)

const (
	// flat is the most that a cost may grow by, from the first size to the last, and count as unchanged.
	flat = 1.25
	// callRounds of calls go to each round of the rest, since they are short and vary the most.
	callRounds = 3
)

var growthCalls = []workload.Calls{workload.PutLeader, workload.GetLeader, workload.PutOne}

func (s *scaling) growth(ctx context.Context) error {
	for _, value := range s.values {
		if err := s.grow(ctx, fmt.Sprint("growth-", value), 3, value, s.sizes); err != nil {
			return err
		}
	}
	return nil
}

func (s *scaling) single(ctx context.Context) error {
	return s.grow(ctx, "single", 1, largeValue, s.singleSizes)
}

// grow has a cluster for each size, all running at once. They take turns in
// each round, since the machine's speed drifts over the minutes that a load takes.
func (s *scaling) grow(ctx context.Context, name string, members int, valueSize int64, sizes []int64) error {
	sheet := report.NewSheet()
	return s.withSynod(ctx, len(sizes), members, sheet, func(rigs []rig.Rig) error {
		var stages []*stage
		var columns []string
		for i, r := range rigs {
			r.Keys, r.ValueSize = sizes[i]/valueSize, int(valueSize)
			r.Results, r.Label = sheet.Column(sizeText(sizes[i])), fmt.Sprint(sizes[i], "-of-", valueSize)
			stages, columns = append(stages, &stage{Rig: r, rest: s.rest}), append(columns, r.Results.Name)
		}
		err := compareStages(ctx, stages, s.rounds)
		for _, each := range stages {
			each.Results.Add(elections, "during all this", each.elections)
		}
		title := fmt.Sprintf("A cluster of %d, with %s-byte values", members, report.Number(valueSize))
		return errors.Join(err, s.showGrowth(title, sheet, columns, valueSize), s.drawGrowth(name, title, sheet, columns[0], columns[len(columns)-1]))
	}, "--corrupt-check-time=0") // one size's corruption check would fall into another's turn
}

// compareStages measures recovery right after the load, as it is to find the files as that
// left them, and ends with the calls, which add history.
func compareStages(ctx context.Context, stages []*stage, rounds int) error {
	for _, step := range []struct {
		measure func(*stage, context.Context) error
		rounds  int
	}{
		{(*stage).fill, 1}, {(*stage).recover, rounds}, {(*stage).touchPlainMemory, rounds}, {(*stage).copy, rounds}, {(*stage).call, callRounds * rounds},
	} {
		for range step.rounds {
			// What is left over from the largest would slow the smallest, and so hide growth.
			if err := stages[len(stages)-1].awaitRest(ctx); err != nil {
				return err
			}
			for _, s := range stages {
				if err := step.measure(s, ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *scaling) showGrowth(title string, sheet *report.Sheet, columns []string, valueSize int64) error {
	targets := report.Targets{
		report.Of(report.AnySubject, load.P50):  report.AtMost(flat),
		report.Of(report.AnySubject, perGB):     report.AtMost(flat),
		report.Of(plainMemory, perGB):           {},
		report.Of(elections, "during all this"): report.None,
	}
	if valueSize >= largeValue {
		targets[report.Of(report.AnySubject, restedShare)] = report.Under(2, "")
		targets[report.Of(report.AnySubject, peakShare)] = report.Under(2, "")
	}
	return s.show(fmt.Sprintf("%s. Memory and disk are those of the largest member. Times are medians of %d rounds. Calls have %d of %v, by %d callers,\n"+
		"over all the keys. A restart finds its log in the page cache, if that fits. Growth up to %vx counts as flat.\n\n",
		title, s.rounds, callRounds*s.rounds, s.Duration, s.Callers, flat) +
		sheet.Table(sheet.Figures, columns, report.Over(columns[len(columns)-1], columns[0], targets)))
}

func (s *scaling) drawGrowth(name, title string, sheet *report.Sheet, first, last string) error {
	var bars report.Bars
	for _, calls := range growthCalls {
		bars.Add(calls.Title+", p50", sheet.Ratios(last, first, report.Of(calls.Title, load.P50)), flat)
	}
	for _, subject := range []string{snapshot, backup, restart, catchUp} {
		bars.Add(subject+", time per GB", sheet.Ratios(last, first, report.Of(subject, perGB)), flat)
	}
	bars.Add(plainMemory+", time per GB", sheet.Ratios(last, first, report.Of(plainMemory, perGB)), 0)
	return s.Charts.Bars(name, title, fmt.Sprintf("cost at %s over that at %s", last, first), bars)
}

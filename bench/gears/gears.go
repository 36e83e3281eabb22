// Package gears measures package gear: firing on one node, and a hop round a ring against
// bare TCP and NATS.
package gears

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
)

// A trial makes so many steps, and times them once it is connected and warm.
type trial struct {
	name  string
	steps int
	run   func(ctx context.Context, steps int, w *stopwatch) error
}

type stopwatch struct{ began, ended time.Time }

func (w *stopwatch) start() { w.began = time.Now() }
func (w *stopwatch) stop()  { w.ended = time.Now() }

const (
	standingName = "a standing gear puts its own next input"
	chainName    = "each gear puts a value and sets up the next"
	outsideName  = "a goroutine puts, and a standing gear takes"
	tcpName      = "bare TCP"
	gearsName    = "gears"
	natsName     = "NATS"

	// trialTimeout ends a trial whose token is lost.
	trialTimeout = 5 * time.Minute
)

var stepTime = report.Of("a step", "µs")

// Run measures them all, and prints its report.
func Run(ctx context.Context, args []string) error {
	var charts report.Charts
	flags := plan.NewFlags("bench gears", &charts)
	rounds := flags.Int("rounds", 7, "how often each is measured")
	fires := flags.Int("fires", 1_000_000, "local put-and-fires in a round")
	hops := flags.Int("hops", 40_000, "hops round the ring in a round")
	if err := flags.Parse(args); err != nil {
		return err
	}
	server, err := startNATS(ctx)
	if err != nil {
		return err
	}
	defer server.Kill()
	sheet, err := takeTurns(ctx, *rounds, []trial{
		{standingName, *fires, fireStanding}, {chainName, *fires, fireChain}, {outsideName, *fires, fireFromOutside},
		{tcpName, *hops, ringOfTCP}, {gearsName, *hops, ringOfGears}, {natsName, *hops, server.ring},
	})
	if err != nil {
		return err
	}
	var hop report.Bars
	for _, name := range []string{gearsName, tcpName, natsName} {
		hop.Add(name, sheet.Values(name, stepTime), 0)
	}
	return errors.Join(report.Show(tables(sheet, server.version)), charts.Bars("gears", "A hop round a ring", "µs", hop))
}

// takeTurns returns a column for each trial.
func takeTurns(ctx context.Context, rounds int, trials []trial) (*report.Sheet, error) {
	sheet := report.NewSheet()
	return sheet, plan.Rounds(rounds, trials, func(round int, t trial) error {
		log.Printf("gears, round %d of %d: %s", round, rounds, t.name)
		ctx, cancel := context.WithTimeout(ctx, trialTimeout)
		defer cancel()
		var w stopwatch
		if err := t.run(ctx, t.steps, &w); err != nil || w.ended.IsZero() {
			return fmt.Errorf("%s: %w", t.name, cmp.Or(err, errors.New("it ended before its last step")))
		}
		sheet.Column(t.name).Add(stepTime.Subject, stepTime.Measure, w.ended.Sub(w.began).Seconds()*1e6/float64(t.steps))
		return nil
	})
}

func tables(sheet *report.Sheet, natsVersion string) string {
	out := report.Head("Put-and-fire on one node", "per second", "target")
	million := report.Target{Text: "at least a million", Met: func(rate float64) bool { return rate >= 1e6 }}
	for _, name := range []string{standingName, chainName, outsideName} {
		rate := 1e6 / report.Median(sheet.Values(name, stepTime))
		out += report.Row(name, report.Number(rate), million.Judge(rate))
	}
	toTCP, toNATS := sheet.Ratios(gearsName, tcpName, stepTime), sheet.Ratios(gearsName, natsName, stepTime)
	hop := func(name string) string { return report.MedianText(sheet.Values(name, stepTime)) }
	return out + "\n" + report.Head(fmt.Sprintf("A hop round a ring of %d", ringSize), "µs", "gears / this", "target") +
		report.Row(gearsName, hop(gearsName), "", "") +
		report.Row(tcpName, hop(tcpName), report.RatioText(toTCP), report.AtMost(3).Judge(toTCP...)) +
		report.Row("through nats-server "+natsVersion, hop(natsName), report.RatioText(toNATS), report.AtMost(1).Judge(toNATS...))
}

package gears

import (
	"strings"
	"testing"

	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestGearTrialsMakeAllTheirSteps(t *testing.T) {
	trials := []trial{
		{standingName, 10, fireStanding}, {chainName, 10, fireChain}, {outsideName, 10, fireFromOutside},
		{tcpName, 10, ringOfTCP}, {gearsName, 10, ringOfGears},
	}
	sheet := testkit.Value(takeTurns(t.Context(), 1, trials))
	for _, each := range trials {
		testkit.Same(t, "the rounds of "+each.name, len(sheet.Values(each.name, stepTime)), 1)
	}
}

func TestGearsReportJudgesEachTarget(t *testing.T) {
	sheet := report.NewSheet()
	for name, micros := range map[string]float64{standingName: 0.5, chainName: 2, outsideName: 1, tcpName: 10, gearsName: 31, natsName: 62} {
		sheet.Column(name).Add(stepTime.Subject, stepTime.Measure, micros)
	}
	for _, want := range []string{
		"| 2,000,000 | at least a million: met |", "| 500,000 | at least a million: **missed** |",
		"| 3.10x | at most 3x: **missed** |", "| 0.50x | at most 1x: met |",
	} {
		if text := tables(sheet, "2"); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

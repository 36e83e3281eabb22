package simcmd

import (
	"fmt"
	"path/filepath"

	"github.com/synod/synod/internal/base/chart"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
)

const maxPlottedRuns = 100

// An errorMeasure says how a method's errors are shown to people.
type errorMeasure struct {
	scale, tolerance float64
	unit, meaning    string
}

func (f *meshSimFlags) measure() errorMeasure {
	if f.isLock() {
		return errorMeasure{1, locksim.Tolerance, "", "in units"}
	}
	return errorMeasure{100, meshsim.Tolerance, "%", "as a share of the mean absolute reading"}
}

func (m errorMeasure) format(err figure) string {
	return fmt.Sprintf("%.3g%s", float64(err)*m.scale, m.unit)
}

func (m errorMeasure) target() string {
	if m.unit == "" {
		return m.format(figure(m.tolerance)) + " unit"
	}
	return m.format(figure(m.tolerance))
}

func (m errorMeasure) curve(errs []float64) chart.Curve {
	scaled := make([]float64, len(errs))
	for i, err := range errs {
		scaled[i] = err * m.scale
	}
	return chart.NewCurve(scaled)
}

func (s *meshSim) savePlot(runs []meshRun) error {
	if s.plot == "" {
		return nil
	}
	runs = runs[:min(len(runs), maxPlottedRuns)]
	m := s.measure()
	c := chart.Convergence{
		Title: fmt.Sprintf("%s on %s, %s loss, %s",
			s.methodName(), command.Printable(filepath.Base(s.topology)), lossPercent(s.loss), seedRange(s.seed, len(runs))),
		YLabel: "worst node's error, " + m.meaning, Unit: m.unit, Target: m.tolerance * m.scale,
	}
	for _, run := range runs {
		c.Curves = append(c.Curves, run.curve)
	}
	if err := c.Save(s.plot); err != nil {
		return fmt.Errorf("--plot: %w", err)
	}
	return nil
}

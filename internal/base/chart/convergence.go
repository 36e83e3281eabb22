package chart

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

const (
	width, height = 9 * vg.Inch, 5 * vg.Inch
	maxPoints     = 1000 // of one curve, which is more than the chart has pixels for
	// decadesBelow is how far the axis goes on below the target. It cannot reach zero.
	decadesBelow = 2
)

// Convergence is a chart of errors, on a logarithmic axis, against rounds.
type Convergence struct {
	Title, YLabel string
	Unit          string  // follows each number on the axis of errors
	Target        float64 // above zero; it is drawn as a dashed line
	Curves        []Curve
}

// A Curve is one run.
type Curve struct{ points plotter.XYs }

// NewCurve takes the error at the start and after each round. Of a long run it keeps
// the worst error of each stretch, so that no spike is lost.
func NewCurve(errs []float64) Curve {
	var c Curve
	stretch := len(errs)/maxPoints + 1
	for round := 0; round < len(errs); round += stretch {
		c.points = append(c.points, plotter.XY{X: float64(round), Y: slices.Max(errs[round:min(round+stretch, len(errs))])})
	}
	if last := len(errs) - 1; stretch > 1 {
		c.points = append(c.points, plotter.XY{X: float64(last), Y: errs[last]})
	}
	return c
}

// Format returns the format that a file's name asks for.
func Format(path string) (string, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if extension != ".png" && extension != ".svg" {
		return "", errors.New("the name of a chart must end in .png or .svg")
	}
	return extension[1:], nil
}

// Save writes the chart to a file, which it leaves alone if the chart cannot be drawn.
func (c Convergence) Save(path string) error {
	format, err := Format(path)
	if err != nil {
		return err
	}
	p, err := c.plot()
	if err != nil {
		return err
	}
	content, err := Render(p, width, height, format)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}

// plot draws logarithms on a linear axis. On its own logarithmic one, gonum misplaces
// the axis's label and shrinks the chart to make room for it.
func (c Convergence) plot() (*plot.Plot, error) {
	p, _ := New(c.Title, "round", c.YLabel)
	p.X.Min, p.X.Max = 0, 1
	p.X.Tick.Marker = RoundTicks(1, 10, func(round float64) string { return strconv.Itoa(int(round)) })
	p.Y.Tick.Marker = plot.TickerFunc(c.errorTicks)
	colour := Blue
	colour.A = uint8(math.MaxUint8 / math.Sqrt(float64(max(1, len(c.Curves))))) // so that overlap shows
	for _, curve := range c.Curves {
		line, err := plotter.NewLine(curve.points)
		if err != nil {
			return nil, err
		}
		for i := range line.XYs {
			line.XYs[i].Y = c.level(line.XYs[i].Y)
		}
		line.Color, line.Width = colour, vg.Points(1.5)
		p.Add(line)
	}
	target := plotter.NewFunction(func(float64) float64 { return decadesBelow })
	target.Color, target.Dashes = Red, []vg.Length{vg.Points(5), vg.Points(3)}
	p.Add(target)
	p.Legend.Add("target, "+c.label(c.Target), target)
	p.Y.Min, p.Y.Max = -0.2, max(p.Y.Max, decadesBelow)+0.6 // room for the legend
	return p, nil
}

func (c Convergence) floor() float64 { return c.Target / math.Pow10(decadesBelow) }

// level is the number of decades by which an error is above the floor.
func (c Convergence) level(err float64) float64 { return math.Log10(max(err/c.floor(), 1)) }

func (c Convergence) label(y float64) string { return strconv.FormatFloat(y, 'g', 6, 64) + c.Unit }

func (c Convergence) errorTicks(_, top float64) []plot.Tick {
	ticks := []plot.Tick{{Value: 0, Label: "≤" + c.label(c.floor())}}
	for decade := 1; float64(decade) <= top; decade++ {
		ticks = append(ticks, plot.Tick{Value: float64(decade), Label: c.label(c.floor() * math.Pow10(decade))})
	}
	return ticks
}

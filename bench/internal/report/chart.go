package report

import (
	"errors"
	"fmt"
	"html"
	"image/color"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/synod/synod/internal/base/chart"
)

const (
	chartWidth = 7.5 * vg.Inch
	barPitch   = vg.Inch * 0.3
)

var (
	barColour   = color.NRGBA{R: 0x7f, G: 0xb0, B: 0xe0, A: 0xff}
	lineColours = []color.Color{chart.Blue, color.NRGBA{R: 0xd9, G: 0x77, B: 0x06, A: 0xff}, color.Gray{Y: 0x50}, chart.Red}
)

// Charts is the directory that charts go to, as NAME.svg. If it is empty, none is drawn.
type Charts string

// Bars each show the median of some values, and their range.
type Bars []bar

type bar struct {
	label  string
	values []float64
	target float64
}

// Add puts a bar below the others, unless it has no values. A target is marked, unless it is 0.
func (bars *Bars) Add(label string, values []float64, target float64) {
	if len(values) > 0 {
		*bars = slices.Insert(*bars, 0, bar{label, values, target})
	}
}

// Bars draws them lying.
func (c Charts) Bars(name, title, axis string, bars Bars) error {
	if c == "" || len(bars) == 0 {
		return nil
	}
	p, grid := newPlot(title, axis, "")
	grid.Horizontal.Color = nil
	var labels []string
	var end float64
	for _, b := range bars {
		labels, end = append(labels, b.label), max(end, slices.Max(b.values), b.target)
		if b.target != 0 {
			p.X.Label.Text = axis + "; a red mark is the target"
		}
	}
	p.Add(bars)
	p.NominalY(labels...)
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, 1.2*end, -0.5, float64(len(bars))-0.5
	return c.save(name, p, 1.3*vg.Inch+barPitch*vg.Length(len(bars)))
}

// Plot makes Bars a plot.Plotter.
func (bars Bars) Plot(c draw.Canvas, p *plot.Plot) {
	const half = barPitch / 3
	x, yOf := p.Transforms(&c)
	style := p.Y.Tick.Label
	style.XAlign = draw.XRight
	for i, b := range bars {
		y, end, most := yOf(float64(i)), x(Median(b.values)), slices.Max(b.values)
		c.FillPolygon(barColour, []vg.Point{{X: x(0), Y: y - half}, {X: end, Y: y - half}, {X: end, Y: y + half}, {X: x(0), Y: y + half}})
		c.StrokeLine2(draw.LineStyle{Color: color.Black, Width: 0.75}, x(slices.Min(b.values)), y, x(most), y)
		if b.target != 0 {
			c.StrokeLine2(draw.LineStyle{Color: chart.Red, Width: 2}, x(b.target), y-half-2, x(b.target), y+half+2)
		}
		c.FillText(style, vg.Point{X: c.Max.X, Y: y}, Number(Median(b.values)))
	}
}

// A Series is one line of a chart.
type Series struct {
	Label  string
	points plotter.XYs
}

// Add extends the line to a point.
func (s *Series) Add(x, y float64) { s.points = append(s.points, plotter.XY{X: x, Y: y}) }

// Lines draws them on axes that start at zero.
func (c Charts) Lines(name, title, xAxis, yAxis string, all ...Series) error {
	if c == "" {
		return nil
	}
	p, _ := newPlot(title, xAxis, yAxis)
	for i, s := range all {
		line, err := plotter.NewLine(s.points)
		if err != nil {
			return err
		}
		line.Color, line.Width, line.Dashes = lineColours[i%len(lineColours)], 1.5, plotutil.Dashes(i)
		p.Add(line)
		p.Legend.Add(s.Label, line)
	}
	p.X.Min, p.Y.Min, p.Y.Max = 0, 0, p.Y.Max*(1.05+0.08*float64(len(all))) // room for the legend
	return c.save(name, p, 4*vg.Inch)
}

func newPlot(title, xAxis, yAxis string) (*plot.Plot, *plotter.Grid) {
	p, grid := chart.New(title, xAxis, yAxis)
	for _, f := range []*font.Font{
		&p.Title.TextStyle.Font, &p.Legend.TextStyle.Font,
		&p.X.Label.TextStyle.Font, &p.Y.Label.TextStyle.Font, &p.X.Tick.Label.Font, &p.Y.Tick.Label.Font,
	} {
		f.Variant = "Sans"
	}
	ticks := chart.RoundTicks(0.001, 8, Number)
	p.X.Tick.Marker, p.Y.Tick.Marker = ticks, ticks
	return p, grid
}

func (c Charts) save(name string, p *plot.Plot, height vg.Length) error {
	svg, err := chart.Render(p, chartWidth, height, "svg")
	if err := errors.Join(err, os.MkdirAll(string(c), 0o750)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(string(c), name+".svg"), pinWidths(svg), 0o666)
}

// svgText matches a text from the style on: its size, and its content.
var svgText = regexp.MustCompile(`style="font-family:[^"]*font-size:([\d.]+)px[^"]*">([^<]*)</text>`)

// pinWidths gives each text the width that the layout assumed. A reader who lacks the font
// would otherwise see labels run into the bars.
func pinWidths(svg []byte) []byte {
	return svgText.ReplaceAllFunc(svg, func(text []byte) []byte {
		match := svgText.FindSubmatch(text)
		size, _ := strconv.ParseFloat(string(match[1]), 64) // the pattern admits only numbers
		face := font.DefaultCache.Lookup(font.Font{Typeface: plot.DefaultFont.Typeface, Variant: "Sans"}, vg.Length(size))
		return fmt.Appendf(nil, `font-family="Liberation Sans,Arial,sans-serif" font-size="%s" textLength="%.1f" lengthAdjust="spacingAndGlyphs">%s</text>`,
			match[1], face.Width(html.UnescapeString(string(match[2]))), match[2])
	})
}

package chart

import (
	"bytes"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Blue is the colour of what was measured, and Red that of a target.
var (
	Blue = color.NRGBA{R: 0x1f, G: 0x5f, B: 0xa8, A: 0xff}
	Red  = color.NRGBA{R: 0xc0, G: 0x39, B: 0x2b, A: 0xff}
)

// New returns a plot with nothing on it but a faint grid.
func New(title, xLabel, yLabel string) (*plot.Plot, *plotter.Grid) {
	p, grid, faint := plot.New(), plotter.NewGrid(), color.Gray{Y: 0xe4}
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, xLabel, yLabel
	p.Title.Padding, p.Legend.Top = vg.Points(8), true
	grid.Horizontal.Color, grid.Vertical.Color = faint, faint
	p.Add(grid)
	return p, grid
}

// RoundTicks marks at most so many steps from zero. A step is 1, 2 or 5 times a power
// of ten, and no less than least, which is such a power.
func RoundTicks(least, steps float64, label func(float64) string) plot.Ticker {
	return plot.TickerFunc(func(_, last float64) (ticks []plot.Tick) {
		step := least
		for i := 0; last > steps*step; i++ {
			step *= []float64{2, 2.5, 2}[i%3]
		}
		for i := 0.0; i*step <= last; i++ {
			ticks = append(ticks, plot.Tick{Value: i * step, Label: label(i * step)})
		}
		return ticks
	})
}

// Render draws a plot on a white ground of its own, so that it reads the same on a dark page.
func Render(p *plot.Plot, width, height vg.Length, format string) ([]byte, error) {
	const margin = vg.Inch / 6
	drawing, err := draw.NewFormattedCanvas(width, height, format)
	if err != nil {
		return nil, err
	}
	page := draw.New(drawing)
	page.SetColor(p.BackgroundColor)
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, margin, -margin, margin, -margin))
	var content bytes.Buffer
	_, err = drawing.WriteTo(&content)
	return content.Bytes(), err
}

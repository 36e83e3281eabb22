package chart

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/recorder"
)

func saved(t *testing.T, name string, errs ...float64) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	c := Convergence{Title: "<a> & b", Unit: "%", Target: 0.1, Curves: []Curve{NewCurve(errs)}}
	if err := c.Save(path); err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestSVGHasItsLabelsAsText(t *testing.T) {
	for _, errs := range [][]float64{{100, 3, 0}, {0}} {
		svg := string(saved(t, "c.svg", errs...))
		for _, want := range []string{"&lt;a&gt; &amp; b<", ">target, 0.1%<", ">≤0.001%<", ">round<"} {
			if !strings.Contains(svg, want) {
				t.Errorf("the chart of %v lacks %q", errs, want)
			}
		}
	}
}

func TestPNGShowsTheCurve(t *testing.T) {
	falling := saved(t, "c.PNG", 100, 3, 0)
	if _, err := png.Decode(bytes.NewReader(falling)); err != nil {
		t.Fatal(err)
	}
	if bytes.Equal(falling, saved(t, "c.png", 100, 30, 0)) {
		t.Error("two curves give one picture")
	}
}

func TestCurvesFillThePageUnderALongLabel(t *testing.T) {
	c := Convergence{YLabel: strings.Repeat("label ", 10), Target: 0.1, Curves: []Curve{NewCurve([]float64{100, 0})}}
	p, err := c.plot()
	if err != nil {
		t.Fatal(err)
	}
	if size := p.DataCanvas(draw.NewCanvas(&recorder.Canvas{}, width, height)).Size(); size.Y < height*3/4 {
		t.Errorf("the curves have %v of %v points", size.Y, height)
	}
}

func TestALongCurveKeepsItsSpikeAndItsEnd(t *testing.T) {
	errs := make([]float64, 100_000)
	errs[54_321], errs[len(errs)-1] = 7, 2
	points := NewCurve(errs).points
	hasSpike := slices.ContainsFunc(points, func(p plotter.XY) bool { return p.Y == 7 })
	if last := points[len(points)-1]; len(points) > maxPoints+1 || !hasSpike || last != (plotter.XY{X: 99_999, Y: 2}) {
		t.Errorf("%d points, ending in %v; spike: %v", len(points), last, hasSpike)
	}
}

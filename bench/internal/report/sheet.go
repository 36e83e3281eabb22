// Package report keeps what a benchmark measures, judges it against targets, and
// shows it as Markdown tables and SVG charts.
//
// The machine's speed drifts, so a ratio is always taken within a round, and is shown
// as the median of the rounds with their range.
package report

import (
	"slices"
	"strings"
)

// A Figure is a row of a table: one measure, such as "p99, ms", of one subject.
type Figure struct{ Subject, Measure string }

// Of returns the figure that is a measure of a subject.
func Of(subject, measure string) Figure { return Figure{subject, measure} }

// A Sheet holds the values of figures in columns, with a value for each round.
type Sheet struct {
	Figures []Figure // as they were first added, but with those of a subject together
	values  map[cell][]float64
}

type cell struct {
	column string
	Figure
}

// NewSheet returns an empty sheet.
func NewSheet() *Sheet { return &Sheet{values: map[cell][]float64{}} }

// A Column is the part of a sheet that one system fills.
type Column struct {
	sheet *Sheet
	Name  string
}

// Column returns the column with a name.
func (s *Sheet) Column(name string) Column { return Column{s, name} }

// Add notes the value that a figure has in the next round.
func (c Column) Add(subject, measure string, value float64) {
	s, at := c.sheet, cell{c.Name, Of(subject, measure)}
	s.values[at] = append(s.values[at], value)
	if slices.Contains(s.Figures, at.Figure) {
		return
	}
	place := len(s.Figures)
	for i, other := range s.Figures {
		if other.Subject == subject {
			place = i + 1
		}
	}
	s.Figures = slices.Insert(s.Figures, place, at.Figure)
}

// Values returns a figure's value in each round.
func (s *Sheet) Values(column string, f Figure) []float64 { return s.values[cell{column, f}] }

// Ratios returns one column's value over another's, round by round.
func (s *Sheet) Ratios(ours, theirs string, f Figure) (ratios []float64) {
	above, below := s.Values(ours, f), s.Values(theirs, f)
	for i := range min(len(above), len(below)) {
		if below[i] != 0 {
			ratios = append(ratios, above[i]/below[i])
		}
	}
	return ratios
}

// A Ratio has a table compare two of its columns. An absolute target is for the first of them.
type Ratio struct {
	ours, theirs string
	targets      Targets
}

// Over returns the ratio of one column to another.
func Over(ours, theirs string, targets Targets) Ratio { return Ratio{ours, theirs, targets} }

func (r Ratio) cells(s *Sheet, f Figure) []string {
	ratios := s.Ratios(r.ours, r.theirs, f)
	target, set := r.targets[f]
	if !set {
		target = r.targets[Of(AnySubject, f.Measure)]
	}
	if target.absolute {
		return []string{RatioText(ratios), target.Judge(s.Values(r.ours, f)...)}
	}
	return []string{RatioText(ratios), target.Judge(ratios...)}
}

// Table has a row for each of the figures that was measured.
func (s *Sheet) Table(figures []Figure, columns []string, ratios ...Ratio) string {
	head := append([]string{""}, columns...)
	for _, r := range ratios {
		head = append(head, r.ours+" / "+r.theirs, "target")
	}
	out, subject := Head(head...), ""
	for _, f := range figures {
		cells := []string{f.Measure}
		for _, column := range columns {
			cells = append(cells, MedianText(s.Values(column, f)))
		}
		if strings.Join(cells[1:], "") == "" {
			continue
		}
		if f.Subject != subject {
			cells[0], subject = strings.TrimSuffix("**"+f.Subject+"**, "+f.Measure, ", "), f.Subject
		}
		for _, r := range ratios {
			cells = append(cells, r.cells(s, f)...)
		}
		out += Row(cells...)
	}
	return out
}

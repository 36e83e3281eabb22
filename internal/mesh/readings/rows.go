package readings

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/synod/synod/internal/mesh/averaging"
)

// sampleRows is how many rows decide the separator.
const sampleRows = 100

// A row is not blank. Its cells are trimmed, and the last of them is not empty.
type row struct {
	number int // as a spreadsheet or an editor shows it
	cells  []string
}

func (r row) cell(column int) string {
	if column < len(r.cells) {
		return r.cells[column]
	}
	return ""
}

func (r row) errorf(format string, args ...any) error {
	return fmt.Errorf("row %d: %w", r.number, fmt.Errorf(format, args...))
}

// split returns at most limit rows. With an error it returns those that came before.
func split(text string, separator rune, limit int) (rows []row, err error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for len(rows) < limit {
		cells, err := reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return dropMargin(rows), row{number: bad.StartLine}.errorf("%w", bad.Err)
		} else if errors.Is(err, io.EOF) {
			break
		}
		width := 0
		for i := range cells {
			if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
				width = i + 1
			}
		}
		if width > 0 {
			line, _ := reader.FieldPos(0)
			rows = append(rows, row{line, cells[:width]})
		}
	}
	return dropMargin(rows), nil
}

// dropMargin removes the empty columns to the left of a table.
func dropMargin(rows []row) []row {
	margin := math.MaxInt
	for _, r := range rows {
		margin = min(margin, slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }))
	}
	for i := range rows {
		rows[i].cells = rows[i].cells[margin:]
	}
	return rows
}

// findSeparator returns the one under which most rows begin with a node's name, or
// failing that, have several cells.
func findSeparator(text string, nodes nodeIndex) rune {
	best, bestScore := ',', 0
	for _, separator := range ",;\t" {
		rows, _ := split(text, separator, sampleRows) // the real pass reports the error
		score := 0
		for _, r := range rows {
			if len(r.cells) > 1 {
				score++
				if nodes.has(r.cells[0]) {
					score += sampleRows
				}
			}
		}
		if score > bestScore {
			best, bestScore = separator, score
		}
	}
	return best
}

// skipTitles returns the rows from the header on. A title has one cell, or else is
// set off, by a blank row or by being narrower, from a row of names below it.
func skipTitles(rows []row, nodes nodeIndex) []row {
	for ; len(rows) > 0; rows = rows[1:] {
		if len(rows[0].cells) == 1 {
			continue
		}
		if len(rows) == 1 {
			break
		}
		this, next := rows[0], rows[1]
		setOff := next.number > this.number+1 || len(next.cells) > len(this.cells)
		names := len(next.cells) > 1 && !nodes.has(next.cells[0]) && !slices.ContainsFunc(next.cells[1:], looksLikeReading)
		if !setOff || !names || nodes.has(this.cells[0]) {
			break
		}
	}
	return rows
}

// A header names the columns. Column 0 holds the nodes' names.
type header struct {
	row
	quantities []int // their columns
	weights    int   // their column, or 0
}

func readHeader(r row, weights string, nodes nodeIndex) (header, error) {
	h := header{row: r}
	if nodes.has(r.cells[0]) && slices.ContainsFunc(r.cells[1:], looksLikeReading) {
		return h, r.errorf("this holds the readings of node %.40q; put a header above it, such as node,temperature", r.cells[0])
	}
	if allNumbers(r.cells) {
		return h, r.errorf("this holds only numbers; want a header such as node,temperature, and a node's name first in each row")
	}
	seen := map[string]bool{}
	for column, name := range r.cells {
		if column == 0 || name == "" {
			continue
		}
		switch err := averaging.CheckQuantityName(name); {
		case err != nil:
			return h, r.errorf("%w", err)
		case seen[name]:
			return h, r.errorf("two columns are named %q", name)
		case name == weights:
			h.weights = column
		case len(h.quantities) == averaging.MaxQuantities:
			return h, r.errorf("more quantities than the limit of %d", averaging.MaxQuantities)
		default:
			h.quantities = append(h.quantities, column)
		}
		seen[name] = true
	}
	switch {
	case weights != "" && h.weights == 0:
		return h, r.errorf("no column is named %q, to take weights from; there are %s", weights, some(r.cells[1:]))
	case len(h.quantities) == 0:
		return h, r.errorf("there is a column of weights, but none of readings")
	}
	return h, nil
}

func allNumbers(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return !plainNumber.MatchString(cell) })
}

// notes warns of a header that may be the readings of a node whose name is misspelt.
func (h header) notes() []string {
	if !allNumbers(h.cells[1:]) {
		return nil
	}
	return note(fmt.Sprintf("row %d is taken as the header, though it names its columns by numbers", h.number), h.cells[1:])
}

// checkWidth refuses a cell that the header has no name for.
func (h header) checkWidth(r row) error {
	for column, cell := range r.cells {
		if column > 0 && cell != "" && h.cell(column) == "" {
			return r.errorf("%.40q is in column %d, which has no name in the header, row %d; name it, or if a decimal comma has split a number, separate cells with semicolons",
				cell, column+1, h.number)
		}
	}
	return nil
}

package readings

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/mesh/averaging"
)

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

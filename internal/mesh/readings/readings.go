package readings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/mesh/averaging"
)

const (
	maxFileBytes = 16 << 20
	maxRows      = 200_000 // that are not blank
)

// A Table holds the readings of a network.
type Table struct {
	Quantities []string              // in the order of the columns; each has a reading
	Readings   [][]averaging.Reading // by node; a relay has none
	Notes      []string              // what was accepted, but may be a mistake
}

// Load is [Read] for a file.
func Load(path string, nodes []string, weights string) (Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return Table{}, err
	}
	defer func() { _ = file.Close() }() // it was only read
	table, err := Read(file, nodes, weights)
	if err != nil {
		return Table{}, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

// Read reads a header, and then rows that each begin with one of nodes. Unless weights
// is empty, the column of that name is no quantity, but the weight of the row's readings.
func Read(r io.Reader, nodes []string, weights string) (Table, error) {
	text, err := textfile.Read(r, maxFileBytes)
	if err != nil {
		return Table{}, err
	}
	index := indexNodes(nodes)
	separator := findSeparator(text, index)
	rows, err := split(text, separator, maxRows+1)
	if err != nil {
		return Table{}, err
	}
	if len(rows) > maxRows {
		return Table{}, fmt.Errorf("more rows than the limit of %d", maxRows)
	}
	if rows = skipTitles(rows, index); len(rows) == 0 {
		return Table{}, errors.New("no row has two cells; want a header such as node,temperature, with commas, semicolons or tabs between cells")
	}
	h, err := readHeader(rows[0], weights, index)
	if err != nil {
		return Table{}, err
	}
	b := builder{
		header: h, nodes: index, mark: findDecimalMark(rows[1:], separator),
		readings: make([][]averaging.Reading, len(nodes)), rowOf: make([]int, len(nodes)), filled: map[int]int{},
	}
	for _, r := range rows[1:] {
		if err := b.add(r); err != nil {
			return Table{}, err
		}
	}
	return b.table()
}

type builder struct {
	header   header
	nodes    nodeIndex
	mark     decimalMark
	readings [][]averaging.Reading
	rowOf    []int       // by node, or 0
	filled   map[int]int // by column, the cells that hold a reading
	tiny     []string    // readings that were rounded to zero
}

func (b *builder) add(r row) error {
	node, err := b.nodes.find(r.cells)
	switch {
	case err != nil:
		return r.errorf("%w", err)
	case b.rowOf[node] != 0:
		return r.errorf("node %.40q has its readings in row %d already", r.cells[0], b.rowOf[node])
	}
	if err := b.header.checkWidth(r); err != nil {
		return err
	}
	b.rowOf[node] = r.number
	for _, column := range b.header.quantities {
		if r.cell(column) == "" {
			continue
		}
		reading, err := b.reading(r, column)
		if err != nil {
			return err
		}
		if reading.Value == 0 && !zeroNumber.MatchString(r.cells[column]) {
			b.tiny = append(b.tiny, r.cells[column])
		}
		b.readings[node] = append(b.readings[node], reading)
		b.filled[column]++
	}
	return nil
}

func (b *builder) reading(r row, column int) (reading averaging.Reading, err error) {
	reading.Name = b.header.cells[column]
	if reading.Value, err = b.mark.parse(r.cells[column]); err != nil {
		return reading, r.errorf("column %q: %w", reading.Name, err)
	}
	if b.header.weights == 0 {
		return reading, nil
	}
	cell := r.cell(b.header.weights)
	reading.Weight, err = b.mark.parse(cell)
	if cell == "" || err == nil && (reading.Weight < averaging.MinWeight || reading.Weight > averaging.MaxWeight) {
		err = fmt.Errorf("want a weight from %v to %v, not %.40q", averaging.MinWeight, averaging.MaxWeight, cell)
	}
	if err != nil {
		return reading, r.errorf("column %q: %w", b.header.cells[b.header.weights], err)
	}
	return reading, nil
}

func (b *builder) table() (Table, error) {
	t := Table{Readings: b.readings}
	for _, column := range b.header.quantities {
		if b.filled[column] == 0 {
			return Table{}, b.header.errorf("column %q has no readings below it", b.header.cells[column])
		}
		t.Quantities = append(t.Quantities, b.header.cells[column])
	}
	var relays, partial []string
	for node, name := range b.nodes.names {
		if n := len(b.readings[node]); n == 0 {
			relays = append(relays, name)
		} else if n < len(t.Quantities) {
			partial = append(partial, name)
		}
	}
	t.Notes = slices.Concat(
		b.header.notes(),
		note("these nodes have no reading, and only relay", relays),
		note("these nodes have an empty cell, and add nothing to its quantity", partial),
		note("these readings count as 0, since the resolution is 0.000001", b.tiny))
	return t, nil
}

func note(what string, names []string) []string {
	if len(names) == 0 {
		return nil
	}
	return []string{what + ": " + some(names)}
}

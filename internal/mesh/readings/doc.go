// Package readings reads a table of each node's readings from a CSV file, as a
// spreadsheet saves it in any locale.
//
// No number is ever guessed. An empty cell is no reading, not zero, and a cell that
// could be read in two ways is an error that names its row.
//
// It leaves out units, thousands separators and readings that change with time.
//
//rules:class free
package readings

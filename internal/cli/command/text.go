package command

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"
)

// CountOf returns a number with its noun, such as "2 members".
func CountOf(n int, noun string) string { return english.Plural(n, noun, "") }

// MostListed is how many names or rows a table for people shows. JSON has them all.
const MostListed = 20

// Counted returns the number of names, and the first few of them.
func Counted(names []string) string {
	const few = 8
	if len(names) == 0 {
		return "none"
	}
	var shown []string
	for _, name := range names[:min(few, len(names))] {
		shown = append(shown, Printable(name))
	}
	if len(names) > few {
		shown = append(shown, "...")
	}
	return fmt.Sprintf("%d (%s)", len(names), strings.Join(shown, ", "))
}

// ShortTable aligns a heading and at most limit rows.
func ShortTable(rows [][]string, limit int) string {
	if more := len(rows) - 1 - limit; more > 0 {
		return Aligned(rows[:1+limit]) + fmt.Sprintf("... and %d more, which --json lists\n", more)
	}
	return Aligned(rows)
}

// Aligned lines up the cells of a table.
func Aligned(rows [][]string) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a Builder cannot fail
	return b.String()
}

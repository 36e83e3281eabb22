package command

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/lists"
)

// A Result is what a command prints: as JSON, or as this text.
type Result interface{ Text() string }

// WantsJSON reports whether --json was given.
func WantsJSON(cmd *cobra.Command) bool {
	return cmd.Flag("json").Value.String() == "true"
}

// Show prints a result on standard output.
func Show(cmd *cobra.Command, r Result) error {
	if WantsJSON(cmd) {
		return WriteJSON(cmd.OutOrStdout(), r)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), r.Text())
	return err
}

// WriteJSON writes one line. It escapes more than JSON requires, since terminals
// also obey DEL, the C1 controls and the marks that reverse text.
func WriteJSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	line := make([]byte, 0, len(encoded)+1)
	for _, r := range string(encoded) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// Printable returns s if it is all printable, and else s as a Go string literal.
func Printable(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return s
	}
	return strconv.Quote(s)
}

// Escape is for prose: it replaces only the characters that are not printable.
func Escape(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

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
	shown := lists.Map(names[:min(few, len(names))], Printable)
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

package web

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
)

// A text is some bytes, or the start of them, in a form that hides nothing.
type text struct {
	Text string `json:"text"`
	// Quoted says that Text is a Go string literal, as the bytes are not all printable.
	Quoted bool `json:"quoted,omitempty"`
	// Bytes is the length of the whole, and Cut says that Text has less.
	Bytes int  `json:"bytes"`
	Cut   bool `json:"cut,omitempty"`
}

// textOf shows up to limit bytes. The characters in allowed count as printable.
func textOf(data []byte, limit int, allowed string) text {
	end := min(len(data), limit)
	for end < len(data) && end > limit-utf8.UTFMax+1 && !utf8.RuneStart(data[end]) {
		end--
	}
	t := text{Text: string(data[:end]), Bytes: len(data), Cut: end < len(data)}
	hidden := func(r rune) bool { return !strconv.IsPrint(r) && !strings.ContainsRune(allowed, r) }
	if !utf8.ValidString(t.Text) || strings.ContainsFunc(t.Text, hidden) {
		t.Text, t.Quoted = strconv.Quote(t.Text), true
	}
	return t
}

const maxLegibleBytes = 2000

// legible is textOf for a name or a sentence.
func legible(s string) string {
	t := textOf([]byte(s), maxLegibleBytes, "")
	if t.Cut {
		return t.Text + "…"
	}
	return t.Text
}

// listOf joins names as a sentence does.
func listOf(names []string) string { return english.WordSeries(names, "and") }

// more returns "1 more failure" or "2 more failures".
func more(n int, noun string) string { return english.Plural(n, "more "+noun, "") }

// epochName is an engine's own word for the number that rises with each leader.
func epochName(engine string) string {
	switch engine {
	case "paxos":
		return "ballot"
	case "pbft":
		return "view"
	}
	return "term"
}

package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	probeName   = "mutantprobe"
	probeImport = "; import " + probeName + ` "github.com/synod/synod/internal/sim/mutants/probe"`
)

// A source is a file as it is in the work tree.
type source struct {
	path, text string
	imports    int // the offset at which an import may be added
}

// A span is the bytes of a source between two offsets.
type span struct{ from, to int }

func (s *source) at(part span) string { return s.text[part.from:part.to] }

// A rewrite puts a span of a source behind a mutant's switch.
type rewrite struct {
	source *source
	span
	// before and after enclose the span. In before, # stands for the mutant's number.
	before, after string
	// comma, if set, gives way to a comma, so that two operands become arguments.
	comma span
}

// An edit replaces a span. Edits at one offset are made in the order of their ranks.
type edit struct {
	span
	text string
	rank int
}

// schemata returns, by path, the text of each file that has some of the mutants, with all of them
// behind their switches. They are in the order of enumerate, and are numbered by it.
func schemata(mutants []*mutant) map[string]string {
	edits := map[*source][]edit{}
	for i, m := range mutants {
		// What encloses another opens before it, and closes after it.
		r := m.rewrite
		edits[r.source] = append(edits[r.source],
			edit{span{r.from, r.from}, strings.Replace(r.before, "#", strconv.Itoa(i), 1), i + 1},
			edit{span{r.to, r.to}, r.after, -i - 1})
		if r.comma != (span{}) {
			edits[r.source] = append(edits[r.source], edit{r.comma, ",", 0})
		}
	}
	texts := map[string]string{}
	for s, list := range edits {
		texts[s.path] = s.edited(append(list, edit{span{s.imports, s.imports}, probeImport, 0}))
	}
	return texts
}

func (s *source) edited(edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.from-b.from, a.rank-b.rank) })
	var text strings.Builder
	done := 0
	for _, e := range edits {
		text.WriteString(s.text[done:e.from] + e.text)
		done = e.to
	}
	return text.String() + s.text[done:]
}

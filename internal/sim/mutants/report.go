package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

// A report is what came of one sample.
type report struct {
	Seed     uint64   `json:"seed"`
	Packages []string `json:"packages"`
	// Population is the number of mutants that the sample was drawn from.
	Population int `json:"population"`
	Seeds      int `json:"seeds"`
	Tries      int `json:"tries"`
	// Carried is how many of the kills are taken from an earlier report, and Gone has the ids of its
	// survivors that are no longer in the code.
	Carried int      `json:"carried,omitempty"`
	Gone    []string `json:"gone,omitempty"`
	// Unsound lists the trials that fail with no mutant on.
	Unsound []string  `json:"unsound,omitempty"`
	Mutants []*mutant `json:"mutants"`
}

func readReport(path string) (r report, _ error) {
	encoded, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(encoded, &r); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

// resume keeps the report's kills, and returns its survivors as they are among all, to be tried again.
func (r *report) resume(all []*mutant) (survivors []*mutant) {
	var ids []string
	r.Mutants = slices.DeleteFunc(r.Mutants, func(m *mutant) bool {
		if m.Verdict != killed {
			ids = append(ids, m.ID)
		}
		return m.Verdict != killed
	})
	survivors, gone := pick(all, ids)
	r.Carried, r.Gone, r.Unsound = len(r.Mutants), append(r.Gone, gone...), nil
	return survivors
}

// save writes the files stem.json and stem.txt.
func (r *report) save(stem string) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	return errors.Join(encoder.Encode(r), os.MkdirAll(filepath.Dir(stem), 0o750),
		os.WriteFile(stem+".json", []byte(encoded.String()), 0o600), os.WriteFile(stem+".txt", []byte(r.String()), 0o600))
}

var verdicts = []string{killed, changed, silent, same, unreached, untried}

func (r *report) String() string {
	rows := []string{"ID\tVERDICT\tBY\tWHERE\tOPERATOR\tTEXT"}
	for _, verdict := range verdicts {
		for _, m := range r.Mutants {
			if m.Verdict == verdict {
				rows = append(rows, m.row())
			}
		}
	}
	return table(rows) + "\n" + r.byPackage() + "\n" + r.byKiller() + "\n" + r.summary()
}

func (m *mutant) row() string {
	by := strings.TrimSpace(m.By + " " + m.Trial)
	if m.Verdict == killed {
		by += ": " + cmp.Or(m.Property, m.Failure)
	}
	file := path.Join(path.Base(path.Dir(m.File)), path.Base(m.File))
	return fmt.Sprintf("%s\t%s\t%s\t%s:%d %s\t%s\t%.80s", m.ID, m.Verdict, by, file, m.Line, m.Function, m.Operator, m.Text)
}

func (r *report) count(match func(*mutant) bool) (n int) {
	for _, m := range r.Mutants {
		if match(m) {
			n++
		}
	}
	return n
}

func (r *report) byPackage() string {
	dirs := map[string]bool{}
	for _, m := range r.Mutants {
		dirs[path.Dir(m.File)] = true
	}
	rows := []string{strings.ToUpper("package\t" + strings.Join(verdicts, "\t"))}
	for _, dir := range append(slices.Sorted(maps.Keys(dirs)), "all") {
		row := dir
		for _, verdict := range verdicts {
			row += fmt.Sprint("\t", r.count(func(m *mutant) bool { return m.Verdict == verdict && (dir == "all" || dir == path.Dir(m.File)) }))
		}
		rows = append(rows, row)
	}
	return table(rows)
}

func (r *report) byKiller() string {
	failures := []string{failedCheck, panicked, hung, outOfMemory}
	rows := []string{strings.ToUpper("killed by\t" + strings.Join(failures, "\t"))}
	for _, kind := range []string{bySearch, byScript, byTest} {
		row := kind
		for _, failure := range failures {
			row += fmt.Sprint("\t", r.count(func(m *mutant) bool { return m.By == kind && m.Failure == failure }))
		}
		rows = append(rows, row)
	}
	return table(rows)
}

func (r *report) summary() string {
	n := map[string]int{}
	for _, m := range r.Mutants {
		n[m.Verdict]++
	}
	share := func(of int) string {
		if of == 0 {
			return "0 of 0"
		}
		return fmt.Sprintf("%d of %d (%.1f%%)", n[killed], of, 100*float64(n[killed])/float64(of))
	}
	text := fmt.Sprintf("%d of %d mutants, with -seed %d -seeds %d -tries %d.\n", len(r.Mutants), r.Population, r.Seed, r.Seeds, r.Tries)
	text += fmt.Sprintf("Killed: %s that change behaviour, %s with the silent ones, and %s in all.\n",
		share(n[killed]+n[changed]), share(n[killed]+n[changed]+n[silent]), share(len(r.Mutants)))
	if n[untried] > 0 {
		text += fmt.Sprintf("The score is incomplete: %d are untried. Go on with -again.\n", n[untried])
	}
	if r.Carried > 0 {
		text += fmt.Sprintf("%d of the kills are from an earlier report.\n", r.Carried)
	}
	if len(r.Gone) > 0 {
		text += fmt.Sprintf("These survivors are no longer in the code, and do not count: %s.\n", strings.Join(r.Gone, ", "))
	}
	for _, trial := range r.Unsound {
		text += fmt.Sprintf("This fails with no mutant on, and was left out: %s\n", trial)
	}
	return text
}

// table aligns the cells of some rows, which tabs divide.
func table(rows []string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, strings.Join(rows, "\n")) // a Builder takes everything
	_ = w.Flush()
	return text.String()
}

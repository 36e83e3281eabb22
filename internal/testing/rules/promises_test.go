package rules

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "add what is newly offered to the listings in api/")

// listings have a line for each feature that users may rely on, by the name of their
// file less ".txt".
type listings map[string][]string

func TestPromisesAreKept(t *testing.T) {
	offered, unnamed := exportedAPI(load(t, typesOnly, publicPackages(t)...))
	for _, name := range unnamed {
		t.Errorf("the API has the type %s, which users cannot name", name)
	}
	offered["commands"], offered["routes"] = commandLines(), routes(t)
	broken, faults := readBreaks(mustRead(t, "api/breaks"), mustRead(t, "CHANGELOG.md"))
	differences, err := compareListings(filepath.Join(moduleRoot, "api"), offered, broken, *record)
	if err != nil {
		t.Fatal(err)
	}
	for _, fault := range append(faults, differences...) {
		t.Error(fault)
	}
}

func mustRead(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(moduleRoot, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// readBreaks returns the lines that were taken away on purpose. Each has to follow the
// first words of an entry that the changelog has among its breaks.
func readBreaks(file, changelog string) (broken listings, faults []string) {
	var entries string
	for section := range strings.SplitSeq(changelog, "\n#") {
		if strings.HasPrefix(section, "## What breaks") {
			entries += section
		}
	}
	broken, recorded := listings{}, false
	for line := range strings.Lines(file) {
		line = strings.TrimSpace(line)
		words, isEntry := strings.CutPrefix(line, "- ")
		listing, promise, _ := strings.Cut(line, ".txt: ")
		switch {
		case line == "" || line[0] == '#':
		case isEntry:
			recorded = strings.Contains(entries, "\n- "+words)
		case !recorded:
			faults = append(faults, "CHANGELOG.md has no entry for this break: "+line)
		default:
			broken[listing] = append(broken[listing], promise)
		}
	}
	return broken, faults
}

func TestABreakNeedsItsChangelogEntry(t *testing.T) {
	const changelog = "# Changelog\n\n### What you gain\n\n- Speed.\n\n### What breaks, and the step to take\n\n- F is gone. Call G.\n"
	broken, faults := readBreaks("p.txt: func A()\n- F is gone.\np.txt: func F()\n- Speed.\np.txt: func S()\n", changelog)
	if !slices.Equal(broken["p"], []string{"func F()"}) || len(faults) != 2 {
		t.Errorf("let through %q, with the faults %q", broken, faults)
	}
}

// compareListings returns how what is offered differs from the listings in dir. If
// asked to record, it adds to them. It never takes a line out.
func compareListings(dir string, offered, broken listings, record bool) (faults []string, err error) {
	promised, err := readListings(dir)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(promised)) {
		for _, line := range without(promised[name], slices.Concat(offered[name], broken[name])) {
			faults = append(faults, fmt.Sprintf("%s.txt promises what is gone or changed: %s", name, line))
		}
	}
	mayRecord := record && len(faults) == 0
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		added := without(offered[name], promised[name])
		if mayRecord && len(added) > 0 {
			err = errors.Join(err, writeListing(filepath.Join(dir, name+".txt"), slices.Concat(promised[name], added)))
			continue
		}
		for _, line := range added {
			faults = append(faults, fmt.Sprintf(
				"%s.txt lacks: %s\nTo promise it for good: go test ./internal/testing/rules -run Promises -record", name, line))
		}
	}
	return faults, err
}

// without returns the lines that are not among the others, sorted and each once.
func without(lines, others []string) []string {
	rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	slices.Sort(rest)
	return slices.Compact(rest)
}

func readListings(dir string) (listings, error) {
	files, err := fs.Glob(os.DirFS(dir), "*.txt")
	found := listings{}
	for _, file := range files {
		content, readErr := os.ReadFile(filepath.Join(dir, file))
		err = errors.Join(err, readErr)
		found[strings.TrimSuffix(file, ".txt")] = strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	}
	return found, err
}

func writeListing(path string, lines []string) error {
	return os.WriteFile(path, []byte(strings.Join(without(lines, nil), "\n")+"\n"), 0o644)
}

func TestListingsOnlyGrow(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct {
		what    string
		offered listings
		record  bool
		want    []string // how each fault begins
	}{
		{"a new package", listings{"p": {"a"}}, false, []string{"p.txt lacks: a"}},
		{"recording it", listings{"p": {"a"}}, true, nil},
		{"an addition", listings{"p": {"b", "a"}}, false, []string{"p.txt lacks: b"}},
		{"recording that", listings{"p": {"b", "a"}}, true, nil},
		{"a change", listings{"p": {"a", "c"}}, true, []string{"p.txt promises what is gone or changed: b", "p.txt lacks: c"}},
		{"a package that is gone", nil, true, []string{"p.txt promises", "p.txt promises"}},
		{"what was recorded", listings{"p": {"a", "b"}}, false, nil},
		{"recording what will break", listings{"p": {"a", "b", "z"}}, true, nil},
		{"a break that has its entry", listings{"p": {"a", "b"}}, false, nil},
	} {
		got, err := compareListings(dir, step.offered, listings{"p": {"z"}}, step.record)
		if err != nil || !slices.EqualFunc(got, step.want, strings.HasPrefix) {
			t.Fatalf("%s gave %q, %v; want %q", step.what, got, err, step.want)
		}
	}
}

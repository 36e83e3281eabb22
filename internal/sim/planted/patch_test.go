package planted

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A bug is one mistake that a programmer could have made.
type bug struct {
	name   string
	breaks string // what goes wrong, in a sentence
	file   string // below internal/
	engine string // the one to search with, if not the default
	flags  []any  // of the driver, if the default search of the store will not do
	// old must occur exactly once in the file, and gives way to new.
	old, new string
	// caughtBy lists the properties whose violation counts as finding it.
	caughtBy []string
}

// source returns the path of the bug's file, and its text.
func (b bug) source(t *testing.T) (path, text string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", b.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, string(source)
}

// patch is source with the bug in the text.
func (b bug) patch(t *testing.T) (path, text string) {
	t.Helper()
	path, source := b.source(t)
	if n := strings.Count(source, b.old); n != 1 {
		t.Fatalf("internal/%s has this text %d times, not once; move the bug to where the code has gone:\n%s", b.file, n, b.old)
	}
	return path, strings.Replace(source, b.old, b.new, 1)
}

func TestEveryPatchApplies(t *testing.T) {
	for _, b := range slices.Concat(bugs, rareForkBugs, rareRecoveryBugs, fuzzBugs, libraryBugs, rareLibraryBugs, pipelineBugs, diskBugs, gearBugs) {
		t.Run(b.name, func(t *testing.T) {
			if b.old == b.new || b.breaks == "" || len(b.caughtBy) == 0 {
				t.Fatal("a bug must change the code, say what it breaks, and name what catches it")
			}
			path, text := b.patch(t)
			if _, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution); err != nil {
				t.Fatal(err)
			}
		})
	}
}

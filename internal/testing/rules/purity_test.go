package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/synod/synod"

// A class is what a package declares with a line such as "//rules:class pure".
type class string

const (
	pure      class = "pure"
	simulated class = "simulated"
	free      class = "free"
)

var declaration = regexp.MustCompile(`(?m)^//rules:class (\w+)$`)

// classOf returns no class for an internal package that declares none.
func classOf(path string) class {
	dir, internal := strings.CutPrefix(path, module+"/internal/")
	if !internal {
		return free
	}
	files, _ := filepath.Glob(filepath.Join(moduleRoot, "internal", dir, "*.go")) // the pattern is sound
	for _, file := range files {
		source, _ := os.ReadFile(file) // one that cannot be read declares nothing
		if found := declaration.FindSubmatch(source); found != nil {
			return class(found[1])
		}
	}
	return ""
}

func within(path, prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") }

func withinAny(path string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return within(path, prefix) })
}

const typeChecked = packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo

func load(t *testing.T, mode packages.LoadMode, patterns ...string) []*packages.Package {
	t.Helper()
	trackSources(t)
	loaded, err := packages.Load(&packages.Config{Mode: mode}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatalf("cannot load %v: %v", patterns, err)
	}
	return loaded
}

func TestPurity(t *testing.T) {
	var bound []string
	for _, pkg := range load(t, packages.NeedName, module+"/internal/...") {
		switch classOf(pkg.PkgPath) {
		case pure, simulated:
			bound = append(bound, pkg.PkgPath)
		case free:
		default:
			t.Errorf("%s must end its package comment with //rules:class and one of pure, simulated and free", pkg.PkgPath)
		}
	}
	for _, pkg := range load(t, typeChecked, bound...) {
		for _, b := range breaches(pkg, classOf(pkg.PkgPath)) {
			t.Errorf("%s: %s is banned here", b.at, b.what)
		}
	}
}

func TestClasses(t *testing.T) {
	for path, want := range map[string]class{
		"": free, "/internal/consensus/engine/raft": pure, "/internal/consensus": "", "/internal/sim/simdisk": simulated,
	} {
		if got := classOf(module + path); got != want {
			t.Errorf("%q is of class %q, want %q", path, got, want)
		}
	}
}

// The sample marks each line that should be reported with "// want", and what.
func TestEachBanFires(t *testing.T) {
	sample := load(t, typeChecked, "./testdata/impure")[0]
	var got, want []string
	for _, group := range sample.Syntax[0].Comments {
		if what, ok := strings.CutPrefix(group.Text(), "want "); ok {
			want = append(want, fmt.Sprintf("%d: %s", sample.Fset.Position(group.Pos()).Line, what))
		}
	}
	for _, b := range breaches(sample, pure) {
		got = append(got, fmt.Sprintf("%d: %s\n", b.at.Line, b.what))
	}
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if others := len(breaches(sample, simulated)); others != len(want)-1 {
		t.Errorf("the simulator has %d breaches, want all %d but its own import", others, len(want))
	}
}

func TestOnlyTheSimulatorCanOptOut(t *testing.T) {
	sample := load(t, typeChecked, "./testdata/excused")[0]
	if asSimulated, asPure := breaches(sample, simulated), breaches(sample, pure); len(asSimulated) != 0 || len(asPure) != 1 {
		t.Errorf("breaches as the simulator: %v; as pure code: %v", asSimulated, asPure)
	}
}

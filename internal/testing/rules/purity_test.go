package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/synod/synod"

type class int

const (
	unclassed class = iota
	pure
	simulated
	free
)

// classes covers each directory of internal, and everything below it.
var classes = map[string]class{
	"archive":   pure,
	"averaging": pure,
	"chain":     pure,
	"pow":       pure,
	"dataflow":  pure,
	"engine":    pure,
	"logical":   pure,
	"offset":    pure,
	"wiring":    pure,
	"journal":   pure,
	"keytree":   pure,
	"machine":   pure,
	"process":   pure,
	"replica":   pure,
	"snapshot":  pure,
	"store":     pure,
	"version":   pure,
	"wire":      pure,

	"sim": simulated,

	"backup":      free,
	"build":       free,
	"causal":      free,
	"gearhost":    free,
	"ledgerapi":   free,
	"manager":     free,
	"chart":       free,
	"cli":         free,
	"etcdapi":     free,
	"golden":      free,
	"host":        free,
	"meshhost":    free,
	"meshio":      free,
	"mqtt":        free,
	"oncewire":    free,
	"pki":         free,
	"readings":    free,
	"rules":       free,
	"seeded":      free,
	"testcluster": free,
	"testkit":     free,
	"textfile":    free,
	"web":         free,
}

func classOf(path string) class {
	rest, internal := strings.CutPrefix(path, module+"/internal/")
	if !internal {
		return free
	}
	directory, _, _ := strings.Cut(rest, "/")
	return classes[directory]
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
		case unclassed:
			t.Errorf("%s is neither pure, simulated nor free; add its directory to classes", pkg.PkgPath)
		case pure, simulated:
			bound = append(bound, pkg.PkgPath)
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
		"": free, "/internal/consensus/engine/raft": pure, "/internal/engineer": unclassed, "/internal/sim/simdisk": simulated,
	} {
		if got := classOf(module + path); got != want {
			t.Errorf("%q is of class %d, want %d", path, got, want)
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

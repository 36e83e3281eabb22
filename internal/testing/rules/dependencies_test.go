package rules

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/tools/go/packages"
)

const moduleRoot = "../../.."

// trackSources lists the module's directories, which tells Go's test cache to run
// these tests again when a file changes. It cannot see what "go list" reads.
func trackSources(t *testing.T) {
	t.Helper()
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != moduleRoot && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// heavyDependencies returns the gRPC and etcd packages that importing path compiles.
func heavyDependencies(t *testing.T, path string) (heavy []string) {
	for pkg := range packages.Postorder(load(t, packages.NeedName|packages.NeedImports|packages.NeedDeps, path)) {
		if withinAny(pkg.PkgPath, []string{"google.golang.org/grpc", "go.etcd.io"}) {
			heavy = append(heavy, pkg.PkgPath)
		}
	}
	return heavy
}

func TestLibraryCompilesNoGRPCOrEtcd(t *testing.T) {
	for _, library := range []string{module, module + "/mesh", module + "/ledger", module + "/clock", module + "/gear"} {
		if heavy := heavyDependencies(t, library); len(heavy) > 0 {
			t.Errorf("importing %s compiles %v", library, heavy)
		}
	}
	if len(heavyDependencies(t, module+"/cmd/synod")) == 0 {
		t.Error("the check finds nothing even in the command, which serves gRPC")
	}
}

var foreignConsensus = regexp.MustCompile(
	`(?i)raft|paxos|bft|dragonboat|tendermint|/etcd(/v\d+|/server.*|/etcdutl.*|/tests.*)?$`)

// goModFaults returns the modules that a go.mod should not replace or require.
func goModFaults(t *testing.T, content []byte) (faults []string) {
	file, err := modfile.Parse("go.mod", content, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, replace := range file.Replace {
		faults = append(faults, "replaces "+replace.Old.Path)
	}
	for _, require := range file.Require {
		if foreignConsensus.MatchString(require.Mod.Path) {
			faults = append(faults, "requires "+require.Mod.Path)
		}
	}
	return faults
}

func TestGoMod(t *testing.T) {
	content, err := os.ReadFile(filepath.Join(moduleRoot, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	for _, fault := range goModFaults(t, content) {
		t.Errorf("go.mod %s", fault)
	}
}

func TestGoModFaultsAreFound(t *testing.T) {
	got := goModFaults(t, []byte(`module sample
		replace example.com/a => ../a
		require go.etcd.io/etcd/api/v3 v3.7.4
		require go.etcd.io/etcd/server/v3 v3.7.4
		require go.etcd.io/raft/v3 v3.7.0`))
	want := []string{"replaces example.com/a", "requires go.etcd.io/etcd/server/v3", "requires go.etcd.io/raft/v3"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPropertyTestsAreSeeded(t *testing.T) {
	trackSources(t)
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedImports, Tests: true}, module+"/...")
	if err != nil {
		t.Fatal(err)
	}
	found := 0
	for _, pkg := range loaded {
		if pkg.Imports["pgregory.net/rapid"] == nil || pkg.Name == "seeded" {
			continue
		}
		if found++; pkg.Imports[module+"/internal/testing/seeded"] == nil {
			t.Errorf("%s has property tests, and does not import internal/testing/seeded", pkg.PkgPath)
		}
	}
	if found == 0 {
		t.Error("no property test was found")
	}
}

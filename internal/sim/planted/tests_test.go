//go:build planted

package planted

import (
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestScriptsFindEveryForkBug(t *testing.T) {
	failAll(t, slices.Concat(forkBugs, rareForkBugs), "sim/script", "TestScripts/")
}

func TestSearchFindsEveryLibraryBug(t *testing.T) { failAll(t, libraryBugs, "sim/search", "") }
func TestPipelineRunsFindEveryBugOfOrder(t *testing.T) {
	failAll(t, pipelineBugs, "sim/cluster", "TestPipelinesKeepTheirOrderUnderFaults/")
}

func TestFullDisksFindEveryBugOfSpace(t *testing.T) { failAll(t, diskBugs, "sim/storesim", "") }

func TestPackagesFindTheBugsThatAreLeftToThem(t *testing.T) {
	byPackage := map[string][]bug{}
	for _, b := range slices.Concat(fuzzBugs, rareRecoveryBugs, rareLibraryBugs) {
		dir := filepath.Dir(b.file)
		byPackage[dir] = append(byPackage[dir], b)
	}
	for _, dir := range slices.Sorted(maps.Keys(byPackage)) {
		failAll(t, byPackage[dir], dir, "")
	}
}

// failAll requires each bug to fail the tests that it names, after a prefix, in a directory below internal/.
func failAll(t *testing.T, bugs []bug, dir, prefix string) {
	texts, leftOut := switched(t, bugs)
	if len(leftOut) > 0 {
		t.Fatalf("each of %v changes more than one function's body", leftOut)
	}
	dir, binary := filepath.Join("..", "..", dir), filepath.Join(t.TempDir(), "test.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", plant(t, texts), "-ldflags=-s", "-o", binary, dir).CombinedOutput(); err != nil {
		t.Fatalf("building the tests: %v\n%s", err, out)
	}
	for id, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			run := func(bug int) ([]byte, error) {
				cmd := exec.CommandContext(t.Context(), binary, "-test.run", prefix+"^("+strings.Join(b.caughtBy, "|")+")$")
				cmd.Dir, cmd.Env = dir, environment(bug)
				return cmd.CombinedOutput()
			}
			if out, err := run(-1); err != nil {
				t.Fatalf("the tests fail without the bug too: %v\n%s", err, out)
			}
			out, err := run(id)
			for _, test := range b.caughtBy {
				if !strings.Contains(string(out), "--- FAIL: "+prefix+test+" ") {
					t.Errorf("%s did not find this bug (%v): %s\n%s", test, err, b.breaks, out)
				}
			}
		})
	}
}

//go:build planted

package planted

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestScriptsFindEveryForkBug(t *testing.T) {
	for _, b := range slices.Concat(forkBugs, rareForkBugs) {
		t.Run(b.name, func(t *testing.T) {
			scripts := "TestScripts/^(" + strings.Join(b.caughtBy, "|") + ")$"
			out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", plant(t, b.alone(t)), "-run", scripts, "../script").CombinedOutput()
			for _, script := range b.caughtBy {
				if !strings.Contains(string(out), "--- FAIL: TestScripts/"+script+" ") {
					t.Errorf("%s did not find this bug (%v): %s\n%s", script, err, b.breaks, out)
				}
			}
		})
	}
}

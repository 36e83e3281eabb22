//go:build planted

package planted

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestScriptsFindEveryForkBug(t *testing.T) {
	for _, b := range forkBugs {
		t.Run(b.name, func(t *testing.T) {
			dir := t.TempDir()
			path, text := b.patch(t)
			patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
			for name, content := range map[string][]byte{patched: []byte(text), overlay: toJSON(t, map[string]any{"Replace": map[string]string{path: patched}})} {
				if err := os.WriteFile(name, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			scripts := "TestScripts/^(" + strings.Join(b.caughtBy, "|") + ")$"
			out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-run", scripts, "../script").CombinedOutput()
			for _, script := range b.caughtBy {
				if !strings.Contains(string(out), "--- FAIL: TestScripts/"+script+" ") {
					t.Errorf("%s did not find this bug (%v): %s\n%s", script, err, b.breaks, out)
				}
			}
		})
	}
}

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestTheModelsAreCharted(t *testing.T) {
	dir := t.TempDir()
	if err := run(t.Context(), []string{"models", "-races=50", "-runs=3", "-charts", dir}); err != nil {
		t.Fatal(err)
	}
	for name, label := range map[string]string{"lock.svg": "irregular, default", "mining.svg": "gets ahead"} {
		if svg, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.Contains(string(svg), label) {
			t.Errorf("%s lacks %q (%v)", name, label, err)
		}
	}
}

func TestTheSimulatorIsCharted(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, run(t.Context(), []string{"simulator", "-runs=1", "-charts", dir}))
	testkit.Value(os.Stat(filepath.Join(dir, "simulator.svg")))
}

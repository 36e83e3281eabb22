package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestMeshManualHasEveryFlag(t *testing.T) {
	manual, err := os.ReadFile("../../docs/mesh.md")
	if err != nil {
		t.Fatal(err)
	}
	checkExamples(t, "the manual", string(manual))
	run, _, err := NewRoot().Find([]string{"mesh", "run"})
	if err != nil {
		t.Fatal(err)
	}
	checkExamples(t, "the help", run.Example)
	commands, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(commands), "\n### mesh run\n")
	section, _, _ = strings.Cut(section, "\n### ")
	run.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if !strings.Contains(section, "`--"+flag.Name) {
			t.Errorf("the manual leaves out --%s", flag.Name)
		}
	})
}

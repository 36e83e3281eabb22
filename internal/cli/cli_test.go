package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// parse checks a line of shell against the commands' flags and arguments.
func parse(line string) error {
	words := strings.Fields(line)[1:]
	if end := slices.IndexFunc(words, func(w string) bool { return strings.ContainsAny(w[:1], "<>&#|") }); end >= 0 {
		words = words[:end]
	}
	cmd, args, err := NewRoot().Find(words)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func checkExamples(t *testing.T, where, text string) {
	found := false
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "synod ") {
			found = true
			if err := parse(line); err != nil {
				t.Errorf("%s: %q: %v", where, line, err)
			}
		}
	}
	if !found {
		t.Errorf("%s has no example", where)
	}
}

func TestExamplesParseAndEveryFlagIsDocumented(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	var manual string
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual += string(text)
	}
	checkExamples(t, "the manual", manual)
	for commands := NewRoot().Commands(); len(commands) > 0; {
		cmd := commands[0]
		commands = slices.Concat(commands[1:], cmd.Commands())
		checkExamples(t, cmd.CommandPath(), cmd.Example)
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden && !strings.Contains(manual, "`--"+flag.Name) {
				t.Errorf("the manual leaves out %s --%s", cmd.CommandPath(), flag.Name)
			}
		})
	}
}

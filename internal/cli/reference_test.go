package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var recordReference = flag.Bool("record", false, "write the command reference anew")

const (
	referencePage = "../../docs/commands.md"
	referenceMark = "<!-- The rest is generated: go test ./internal/cli -run Reference -record -->\n"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	written, recorded, _ := strings.Cut(string(page), referenceMark)
	current := reference(NewRoot())
	if *recordReference {
		if err := os.WriteFile(referencePage, []byte(written+referenceMark+current), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if recorded != current {
		t.Error("docs/commands.md is stale; run: go test ./internal/cli -run Reference -record")
	}
}

// reference describes every command. A flag that several share is described at the first, and only named at the others.
func reference(root *cobra.Command) string {
	var page strings.Builder
	firstAt := map[string]string{}
	for _, cmd := range described(root) {
		name := strings.TrimPrefix(cmd.CommandPath(), "synod ")
		fmt.Fprintf(&page, "\n### %s\n\n%s", name, cmd.Short)
		if _, args, ok := strings.Cut(cmd.Use, " "); ok {
			fmt.Fprintf(&page, ": `%s`", args)
		}
		page.WriteString(".\n")
		var own string
		var sources []string
		shared := map[string][]string{}
		cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
			if f.Hidden {
				return
			}
			entry := describeFlag(f)
			if source, ok := firstAt[entry]; ok {
				if !slices.Contains(sources, source) {
					sources = append(sources, source)
				}
				shared[source] = append(shared[source], "`--"+f.Name+"`")
				return
			}
			firstAt[entry] = name
			own += entry
		})
		for _, source := range sources {
			fmt.Fprintf(&page, "As for `%s`: %s.\n", source, strings.Join(shared[source], ", "))
		}
		if own != "" {
			page.WriteString("\n" + own)
		}
	}
	return page.String()
}

// described lists the commands that are more than a group. serve and get come first, since they have most of the shared flags.
func described(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() || cmd.HasParent() && cmd.HasAvailableLocalFlags() {
		all = append(all, cmd)
	}
	for _, sub := range cmd.Commands() {
		if path := sub.CommandPath(); path == "synod get" || path == "synod serve" {
			all = append(described(sub), all...)
		} else {
			all = append(all, described(sub)...)
		}
	}
	return all
}

func describeFlag(f *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(f)
	name := f.Name
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		name += "=" + f.DefValue
	}
	return fmt.Sprintf("- `--%s` %s\n", name, usage)
}

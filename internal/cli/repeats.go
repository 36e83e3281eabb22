package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
)

// unrepeatable has the flags of any command for which a second value reads as "this too":
// inputs, outputs, filters, things to check against, and lists with commas. Other flags
// are settings, of which the last wins, so that a wrapper can overrule a command line.
var unrepeatable = strings.Fields(`
	file values weights topology author-key lease mqtt
	save trace plot html mqtt-results
	match head from trust client-crl-file peer-crl-file
	initial-cluster faults only`)

// checkRepeats refuses a second value that the parser has let take the place of the first.
func checkRepeats(cmd *cobra.Command, line []string) error {
	_, args, err := cmd.Root().Find(line)
	if err != nil {
		return err
	}
	var repeat error
	first := map[*pflag.Flag]string{}
	err = cmd.Flags().ParseAll(args, func(flag *pflag.Flag, value string) error {
		if earlier, seen := first[flag]; !seen {
			first[flag] = value
		} else if earlier != value && dropsValues(flag) {
			repeat = command.Usagef("--%s is given twice, and the first would be lost; give it once, with commas if it takes a list", flag.Name)
		}
		return nil
	})
	return cmp.Or(err, repeat)
}

func dropsValues(flag *pflag.Flag) bool {
	_, gathers := flag.Value.(pflag.SliceValue)
	return !gathers && slices.Contains(unrepeatable, flag.Name)
}

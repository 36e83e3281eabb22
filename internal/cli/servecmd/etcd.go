package servecmd

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/build"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/kv/etcdapi"
)

const versionFlag = "version"

// A SyntaxError is a command line that could not be parsed. It is the one failure
// for which etcd exits with 2.
type SyntaxError struct{ command.UsageError }

// NewEtcd returns the whole program as it is under the name etcd: serve, with etcd's
// defaults and log, and etcd's way to read a command line.
func NewEtcd() *cobra.Command {
	f := &serveFlags{asEtcd: true}
	cmd := &cobra.Command{
		Use: "etcd",
		Long: `This is Synod under the name etcd. It runs one member of a cluster, as synod serve does,
but with etcd's defaults. Each flag has two variables, such as ETCD_DATA_DIR and SYNOD_DATA_DIR.`,
		DisableFlagParsing: true,
		SilenceErrors:      true,
		SilenceUsage:       true,
		CompletionOptions:  cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:               f.runAsEtcd,
	}
	words := launch.StoreWords
	words.DirSuffix, words.Host, words.Silent = etcdDirSuffix, "localhost", true
	f.register(cmd, words)
	flags := cmd.Flags()
	f.TakeEtcdsDefaults(flags)
	flags.Bool(versionFlag, false, "print the release of etcd whose API is served, and exit")
	obsoleteFlags.register(flags, obsoleteFlags.switches, true)
	cmd.InitDefaultHelpFlag()
	return cmd
}

func (f *serveFlags) runAsEtcd(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && (args[0] == "gateway" || args[0] == "grpc-proxy") {
		return command.Usagef("this is Synod, which has no %s; run etcd's in front of it, or give clients the members' own URLs", args[0])
	}
	// The line goes to other flags first, since a configuration file may yet overrule it.
	parsed := NewEtcd().Flags()
	var line []setting
	err := parsed.ParseAll(DoubleDashes(parsed, args), func(flag *pflag.Flag, value string) error {
		line = slices.DeleteFunc(line, func(s setting) bool { return s.flag.Name == flag.Name }) // the last wins, even of a list
		line = append(line, setting{cmd.Flag(flag.Name), value, "--" + flag.Name})
		return parsed.Set(flag.Name, value)
	})
	asks := func(name string) bool { return parsed.Lookup(name).Value.String() == "true" }
	switch {
	case err != nil:
		return SyntaxError{command.UsageError(err.Error())}
	case asks("help"):
		return cmd.Help()
	case parsed.NArg() > 0:
		return command.TakesNothing(cmd, parsed.Args())
	case asks(versionFlag):
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "etcd Version: %s\nGit SHA: synod-%s\nGo Version: %s\nGo OS/Arch: %s/%s\n",
			etcdapi.Version, build.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return err
	}
	return f.run(cmd, line)
}

// DoubleDashes gives a second dash to each flag that has only one, as etcd allows.
func DoubleDashes(flags *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		word, dashed := strings.CutPrefix(args[i], "-")
		word = strings.TrimPrefix(word, "-")
		name, _, valued := strings.Cut(word, "=")
		// An unknown word gets one too, or the parser would complain of its first letter.
		if dashed && word != "" && name != "h" {
			args[i] = "--" + word
		}
		if flag := flags.Lookup(name); dashed && !valued && flag != nil && flag.NoOptDefVal == "" {
			i++ // its value, which may begin with a dash
		}
	}
	return args
}

// placesMember reports whether a flag says who a member is, or where.
func placesMember(name string) bool {
	return name == "name" || name == "data-dir" || strings.HasSuffix(name, "-urls") ||
		strings.HasPrefix(name, "initial-cluster") || strings.HasPrefix(name, "discovery")
}

package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A UsageError is a mistake in the command line.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Usagef returns a [UsageError].
func Usagef(format string, args ...any) error { return UsageError(fmt.Sprintf(format, args...)) }

// ErrInterrupted is the error of a command that a signal has cut short.
var ErrInterrupted = errors.New("interrupted")

// OrInterrupted keeps whatever a signal cut short from reading as a fault.
func OrInterrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return ErrInterrupted
	}
	return err
}

// Takes checks the number of arguments, which what describes.
func Takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return Usagef("%s takes %s, but was given %d", cmd.Name(), what, len(args))
		case len(args) > most:
			return Usagef("%s takes %s, but was given %d%s", cmd.Name(), what, len(args), explainSurplus(args[most:]))
		}
		return nil
	}
}

// TakesNothing is the check of a command that has no arguments.
var TakesNothing = Takes(0, 0, "no arguments")

// UnlessInterrupted drops the error of a start that a signal has cut short.
func UnlessInterrupted(signalled context.Context, err error) error {
	if signalled.Err() != nil {
		return nil
	}
	return err
}

// Group completes a command that only gathers others. Run alone, it says what it needs.
func Group(cmd *cobra.Command, needs string, subcommands ...*cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(*cobra.Command, []string) error { return Usagef("%s needs %s", cmd.Name(), needs) }
	cmd.AddCommand(subcommands...)
	return cmd
}

// ExplainFlag adds the way out to a flag that would have been right for etcd or etcdctl.
func ExplainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name, short := unknown.GetSpecifiedName(), unknown.GetSpecifiedShortnames()
	short, _, _ = strings.Cut(short, "=")
	// By now the parser has taken a leading h for -h.
	for _, long := range []string{short, "h" + short} {
		if cmd.Flags().Lookup(long) != nil {
			return fmt.Errorf("flags take two dashes: write --%s", long)
		}
	}
	serve, _, _ := cmd.Root().Find([]string{"serve"})
	switch {
	case short == "w" || name == "write-out":
		return fmt.Errorf("%w; for JSON, give --json", err)
	case !cmd.HasParent() && serve.Flags().Lookup(name) != nil:
		return fmt.Errorf("%w; to run a member, begin with synod serve", err)
	}
	return err
}

// explainSurplus says what may have put arguments after the last one that is taken. It
// does not repeat them, as one may be part of a secret value.
func explainSurplus(surplus []string) string {
	if arg := surplus[0]; arg == "true" || arg == "false" {
		return fmt.Sprintf("; a switch takes its value after =, as in --flag=%s", arg)
	}
	return "; look for a stray space, as after a comma, or missing quotes"
}

// CheckValues refuses what a flag would take, but nobody means. Either slip in
// --data-dir would bootstrap an empty cluster beside the real one.
func CheckValues(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		kind, _ := pflag.UnquoteUsage(flag)
		switch value := flag.Value.String(); {
		case err != nil:
		case strings.Contains(value, "\r"):
			err = Usagef("--%s has a carriage return; save the script with Unix line endings", flag.Name)
		case strings.HasPrefix(value, "~/") && (strings.EqualFold(kind, "file") || kind == "directory"):
			err = Usagef("--%s is %q, and nothing has expanded the ~; give the whole path", flag.Name, value)
		}
	})
	return err
}

// DataDirOf returns the directory that was given, or else the member's default. It refuses
// a name that --initial-cluster could not list, since no other member could ever join its holder.
func DataDirOf(given, name, suffix string) (string, error) {
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(name, ",=") {
		return "", Usagef("--name is %q, and must not be empty, hold a comma or =, or begin or end with a space", name)
	}
	if dir := name + suffix; given != "" || dir == filepath.Base(dir) {
		return cmp.Or(given, dir), nil
	}
	return "", Usagef("--name is %q, which cannot name a directory; give --data-dir", name)
}

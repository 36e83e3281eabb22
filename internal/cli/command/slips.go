package command

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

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
// --data-dir would found an empty cluster beside the real one.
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

// CheckName refuses a name that --initial-cluster could not list, since no other
// member could ever join its holder.
func CheckName(name string) error {
	if name == "" || name != strings.TrimSpace(name) || strings.ContainsAny(name, ",=") {
		return Usagef("--name is %q, and must not be empty, hold a comma or =, or begin or end with a space", name)
	}
	return nil
}

// DataDirOf returns the directory that was given, or else the member's default.
func DataDirOf(given, name, suffix string) (string, error) {
	if dir := name + suffix; given != "" || dir == filepath.Base(dir) {
		return cmp.Or(given, dir), nil
	}
	return "", Usagef("--name is %q, which cannot name a directory; give --data-dir", name)
}

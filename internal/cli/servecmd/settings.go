package servecmd

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
)

const configFlag = "config-file"

// serviceLink matches the variables that Kubernetes sets for each service.
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?)?)$`)

// A setting is a flag's value, and where that was found.
type setting struct {
	flag   *pflag.Flag
	value  string
	origin string
}

// A note is a warning that has to wait for the logger, which settings describe.
type note struct {
	message string
	attrs   []any
}

// sources are where settings come from, besides the flags that are set already.
type sources struct {
	line    []setting
	environ []string
	asEtcd  bool
}

// gather fills in the flags that are not set: from the command line, SYNOD_ variables,
// the configuration file and ETCD_ variables, in that order. Those come last because
// etcd does not read them at all when it has a file.
func (from sources) gather(flags *pflag.FlagSet) ([]note, error) {
	ours, unknownOurs := readEnvironment(flags, from.environ, "SYNOD_")
	etcds, unknownEtcds := readEnvironment(flags, from.environ, "ETCD_")
	path := flags.Lookup(configFlag).Value.String()
	for _, s := range slices.Concat(from.line, ours, etcds) {
		if s.flag.Name == configFlag {
			path = cmp.Or(path, s.value)
		}
	}
	filed, unknownKeys, err := readConfigFile(flags, path, from.asEtcd)
	if err != nil {
		return nil, err
	}
	notes, settings := slices.Concat(unknownOurs, unknownEtcds, unknownKeys), slices.Concat(from.line, ours, filed, etcds)
	if from.asEtcd && path != "" {
		// Nor does etcd then read its command line. A name or a directory that it
		// passed over would have this member start afresh, away from its data.
		settings = slices.Concat(ours, filed)
		for _, s := range slices.Concat(from.line, etcds) {
			if placesMember(s.flag.Name) {
				notes = append(notes, note{"a setting is ignored beside a configuration file, as by etcd", []any{"setting", s.origin}})
			} else {
				settings = append(settings, s)
			}
		}
	}
	overridden, err := applySettings(flags, settings)
	flags.Visit(func(flag *pflag.Flag) { err = cmp.Or(err, refusal(flag)) })
	return append(notes, overridden...), cmp.Or(err, command.CheckValues(flags))
}

// readEnvironment takes an empty variable for one that is not set, as etcd does.
// An unknown one is no error, since the environment is shared with other programs.
func readEnvironment(flags *pflag.FlagSet, environ []string, prefix string) (settings []setting, unknown []note) {
	for _, entry := range slices.Sorted(slices.Values(environ)) {
		variable, value, _ := strings.Cut(strings.TrimSuffix(entry, "\r"), "=") // left by a file saved on Windows
		name, found := strings.CutPrefix(variable, prefix)
		if !found || value == "" {
			continue
		}
		flag := settable(flags, strings.ToLower(strings.ReplaceAll(name, "_", "-")))
		switch {
		case flag != nil:
			settings = append(settings, setting{flag, value, variable})
		case !serviceLink.MatchString(variable):
			unknown = append(unknown, note{"this environment variable names no flag", []any{"variable", variable}})
		}
	}
	return settings, unknown
}

// settable returns the flag of that name, or nil if settings cannot reach one.
func settable(flags *pflag.FlagSet, name string) *pflag.Flag {
	if name == "help" || name == versionFlag {
		return nil
	}
	return flags.Lookup(name)
}

// applySettings gives each flag its first setting, unless the command line has
// set it. Two names for one flag share a value, so it goes by that.
func applySettings(flags *pflag.FlagSet, settings []setting) (overridden []note, err error) {
	origins := map[pflag.Value]string{}
	flags.Visit(func(flag *pflag.Flag) { origins[flag.Value] = "--" + flag.Name })
	for _, s := range settings {
		if winner, taken := origins[s.flag.Value]; taken {
			if s.value != s.flag.Value.String() {
				overridden = append(overridden, note{"a setting is overridden", []any{"setting", s.origin, "by", winner}})
			}
			continue
		}
		origins[s.flag.Value] = s.origin
		if err := flags.Set(s.flag.Name, s.value); err != nil {
			return nil, command.Usagef("%s has the value %q: %v", s.origin, s.value, cmp.Or(errors.Unwrap(err), err))
		}
		if err := refusal(s.flag); err != nil && s.origin != "--"+s.flag.Name {
			return nil, command.Usagef("%s: %v", s.origin, err)
		}
	}
	return overridden, nil
}

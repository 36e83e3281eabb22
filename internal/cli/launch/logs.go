package launch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/synod/synod/internal/cli/command"
)

// logFlags say what a member logs, in what form, and where.
type logFlags struct {
	level    logLevel
	inForce  slog.LevelVar
	format   command.Choice
	outputs  []string
	rotate   bool
	rotation string
	asEtcd   bool // JSON has etcd's fields
}

func (f *logFlags) register(flags *pflag.FlagSet, level slog.Level) {
	f.level, f.format = logLevel(level), command.OneOf("text", "json", "console")
	flags.Var(&f.level, "log-level", "least level to log: debug, info, warn or error")
	flags.Var(&f.format, "log-format", "form of each line; console is text")
	flags.StringSliceVar(&f.outputs, "log-outputs", []string{"stderr"}, "`places` to log to: stderr, stdout or files")
	flags.BoolVar(&f.rotate, "enable-log-rotation", false, "rotate those files")
	flags.StringVar(&f.rotation, "log-rotation-config-json", "",
		"how, as `JSON` with maxsize (in MiB, by default 100), maxage (in days), maxbackups, localtime and compress")
}

// open returns the logger. Its files stay open until the program ends.
func (f *logFlags) open(cmd *cobra.Command) (*slog.Logger, error) {
	var handlers []slog.Handler
	for _, output := range f.places() {
		w, err := f.openOne(cmd, output)
		if err != nil {
			return nil, err
		}
		f.inForce.Set(slog.Level(f.level))
		handlers = append(handlers, f.handler(w))
	}
	return slog.New(slog.NewMultiHandler(handlers...)), nil
}

func (f *logFlags) handler(w io.Writer) slog.Handler {
	options := &slog.HandlerOptions{Level: &f.inForce}
	if f.format.Value != "json" {
		return slog.NewTextHandler(w, options)
	}
	if f.asEtcd {
		options.AddSource, options.ReplaceAttr = true, etcdsField
	}
	return slog.NewJSONHandler(w, options)
}

// etcdsField gives a line the fields that the readers of etcd's log look for.
func etcdsField(_ []string, a slog.Attr) slog.Attr {
	switch v := a.Value.Any().(type) {
	case time.Time:
		if a.Key == slog.TimeKey {
			return slog.String("ts", v.Format("2006-01-02T15:04:05.000000Z0700"))
		}
	case slog.Level:
		return slog.String(a.Key, strings.ToLower(v.String()))
	case *slog.Source:
		return slog.String("caller", fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(v.File)), path.Base(v.File), v.Line))
	}
	return a
}

// places returns each output once. Under systemd, standard error is the journal.
func (f *logFlags) places() (places []string) {
	for output := range strings.SplitSeq(strings.Join(f.outputs, ","), ",") {
		if output = cmp.Or(strings.TrimSpace(output), "default"); output == "default" || output == "systemd/journal" {
			output = "stderr"
		}
		if !slices.Contains(places, output) {
			places = append(places, output)
		}
	}
	return places
}

// Elsewhere reports whether the log's readers would miss a plain line on standard error.
func (f *logFlags) Elsewhere() bool {
	return f.format.Value == "json" || !slices.Equal(f.places(), []string{"stderr"})
}

func (f *logFlags) openOne(cmd *cobra.Command, output string) (io.Writer, error) {
	switch output {
	case "stderr":
		return cmd.ErrOrStderr(), nil
	case "stdout":
		return cmd.OutOrStdout(), nil
	}
	rotated := new(lumberjack.Logger)
	if f.rotate {
		err := json.Unmarshal([]byte(cmp.Or(f.rotation, "{}")), rotated)
		if err != nil || min(rotated.MaxSize, rotated.MaxAge, rotated.MaxBackups) < 0 {
			return nil, command.Usagef(`--log-rotation-config-json is not of the form {"maxsize": 100, "maxbackups": 5}`)
		}
	}
	rotated.Filename = strings.TrimPrefix(output, "file://")
	// A file that is to be rotated is opened too, so that a failure stops the start.
	file, err := os.OpenFile(rotated.Filename, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open a file of --log-outputs: %w", err)
	}
	// To rotate /dev/stderr or the like would be to rename it.
	if info, err := os.Lstat(rotated.Filename); err != nil || !f.rotate || !info.Mode().IsRegular() {
		return file, nil
	}
	return rotated, file.Close()
}

// hush ends the warnings, if they are the least that is logged.
func (f *logFlags) hush() {
	if f.inForce.Level() == slog.LevelWarn {
		f.inForce.Set(slog.LevelError)
	}
}

// logLevel is a flag that also takes etcd's levels above error.
type logLevel slog.Level

func (l *logLevel) Set(s string) error {
	if slices.Contains([]string{"dpanic", "panic", "fatal"}, strings.ToLower(s)) {
		s = "error"
	}
	if (*slog.Level)(l).UnmarshalText([]byte(s)) != nil {
		return errors.New("want one of debug, info, warn, error")
	}
	return nil
}

func (l *logLevel) Type() string { return "level" }

func (l *logLevel) String() string { return strings.ToLower(slog.Level(*l).String()) }

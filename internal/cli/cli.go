package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/build"
	"github.com/synod/synod/internal/cli/certscmd"
	"github.com/synod/synod/internal/cli/clockcmd"
	"github.com/synod/synod/internal/cli/clustercmd"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/gearcmd"
	"github.com/synod/synod/internal/cli/keycmd"
	"github.com/synod/synod/internal/cli/ledgercmd"
	"github.com/synod/synod/internal/cli/meshcmd"
	"github.com/synod/synod/internal/cli/servecmd"
	"github.com/synod/synod/internal/cli/simcmd"
	"github.com/synod/synod/internal/cli/snapshotcmd"
	"github.com/synod/synod/internal/cli/topologycmd"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// Main runs a command line, less the program's name, and returns the exit status.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	// Whatever cobra objects to before a command starts is wrong usage.
	started := false
	root := NewRoot()
	if cmd, _, _ := root.Find(args); cmd.CommandPath() == "synod serve" {
		args = servecmd.DoubleDashes(cmd.Flags(), args)
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra would look at the groups only after this.
		err := cmp.Or(cmd.ValidateFlagGroups(), command.CheckValues(cmd.Flags()), checkRepeats(cmd, args))
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	} else if !started {
		err = command.UsageError(explainUnknownCommand(args, err).Error())
	}
	return report(cmd, err)
}

// report explains a failure in one line, and returns its exit status.
func report(cmd *cobra.Command, err error) int {
	message := command.Escape(strings.Join(strings.Fields(err.Error()), " "))
	if _, misused := errors.AsType[command.UsageError](err); misused {
		fmt.Fprintf(os.Stderr, "synod: %s (see '%s --help')\n", message, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(os.Stderr, "synod: %s\n", message)
	return exitFailed
}

// NewRoot returns the tree of all commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "synod",
		Short: "A replicated coordination store that etcd's clients can use",
		Example: `  synod dev &
  synod put greeting hello
  synod get greeting`,
		Version:       buildVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(command.ExplainFlag)
	root.PersistentFlags().Bool("json", false, "print results as JSON")
	root.AddCommand(
		servecmd.NewDev(), servecmd.NewServe(), certscmd.New(), clustercmd.NewStatus(), clustercmd.NewMember(), snapshotcmd.New(),
		keycmd.NewGet(), keycmd.NewPut(), keycmd.NewDel(), keycmd.NewWatch(),
		simcmd.New(), meshcmd.New(), topologycmd.New(), gearcmd.New(), ledgercmd.New(),
		clockcmd.NewClock(), clockcmd.NewTrace(), newVersion(),
	)
	return root
}

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  synod version --json",
		Args:    command.TakesNothing,
		RunE:    func(cmd *cobra.Command, _ []string) error { return command.Show(cmd, buildVersion()) },
	}
}

type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() version {
	return version{Version: build.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (v version) Text() string { return fmt.Sprintf("synod %s, %s, %s\n", v.Version, v.Go, v.Platform) }

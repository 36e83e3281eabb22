package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// Main runs a command line, less the program's name, and returns the exit status.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	// Whatever cobra objects to before a command starts is wrong usage.
	started := false
	root := NewRoot()
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra would look at the groups only after this.
		err := cmp.Or(cmd.ValidateFlagGroups(), checkValues(cmd.Flags()), checkRepeats(cmd, args))
		started = err == nil
		return err
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	message := escape(strings.Join(strings.Fields(err.Error()), " "))
	if _, misused := errors.AsType[usageError](err); misused || !started {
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
	root.SetFlagErrorFunc(explainFlag)
	root.PersistentFlags().Bool("json", false, "print results as JSON")
	root.AddCommand(newDev(), newServe(), newCerts(), newGet(), newPut(), newDel(), newWatch(), newStatus(), newMember(), newSim(), newMesh(), newTopology(), newLedger(), newVersion())
	root.AddCommand(slices.Concat(snapshotCommands(), gearCommands(), clockCommands())...)
	return root
}

// A usageError is a mistake in the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

var errInterrupted = errors.New("interrupted")

// orInterrupted keeps whatever a signal cut short from reading as a fault.
func orInterrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	}
	return err
}

// takes checks the number of arguments, which what describes.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("%s takes %s, but was given %d", cmd.Name(), what, len(args))
		case len(args) > most:
			return usagef("%s takes %s, but was given %d%s", cmd.Name(), what, len(args), explainSurplus(args[most:]))
		}
		return nil
	}
}

var takesNothing = takes(0, 0, "no arguments")

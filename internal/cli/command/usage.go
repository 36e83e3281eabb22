package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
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

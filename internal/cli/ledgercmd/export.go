package ledgercmd

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

func newExport() *cobra.Command {
	f, head := &clientFlags{}, &headFlag{}
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write the whole ledger to a file, for verify",
		Long: `Write the ledger up to a head into a new file, or to standard output for -. An export is
evidence, so it never takes the place of a file that exists.`,
		Example: "  synod ledger export audit.ledger",
		Args:    command.Takes(1, 1, "a file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.with(cmd, func(c *ledgerapi.Client, info ledgerapi.Info) error {
				return exportLedger(cmd, c, args[0], head.or(info.Head))
			})
		},
	}
	cmd.Flags().Var(head, "head", "end at this head (default the present one)")
	f.registerReading(cmd)
	return cmd
}

type exported struct {
	File string      `json:"file"`
	Head ledger.Head `json:"head"`
}

func (e exported) Text() string {
	return command.Aligned([][]string{{"file", command.Printable(e.File)}, {"head", e.Head.String()}})
}

func exportLedger(cmd *cobra.Command, c *ledgerapi.Client, path string, head ledger.Head) error {
	write := func(w io.Writer) error { return c.Export(cmd.Context(), w, head) }
	if path == "-" {
		return write(cmd.OutOrStdout())
	}
	if err := writeNewFile(path, write); err != nil {
		return fmt.Errorf("cannot export to %q: %w", path, err)
	}
	return command.Show(cmd, exported{path, head})
}

// writeNewFile gives a file its name only once it is whole and on disk.
func writeNewFile(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return errors.New("it exists; remove it, or choose another name")
	}
	return host.WriteWhole(path, write, nil)
}

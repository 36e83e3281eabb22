package ledgercmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

// maxTrust bounds a file of trust, which takes 44 bytes or more for each block with a record.
const maxTrust = 1 << 30

func newTrust() *cobra.Command {
	f, head := &clientFlags{}, &headFlag{}
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Print what to keep in order to verify this ledger",
		Long: `Check the whole ledger at a node that you trust, and print what verify --trust needs to
check, offline, any receipt that has been given so far. Keep it out of the operators' reach.
With --head, the node need not be trusted, as its history must lead to that head.`,
		Example: "  synod ledger trust > trust.json",
		Args:    command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return command.OrInterrupted(f.with(cmd, func(c *ledgerapi.Client, info ledgerapi.Info) error {
				return printTrust(cmd, c, head.or(info.Head))
			}))
		},
	}
	cmd.Flags().Var(head, "head", "a head that you trust (default the node's present one)")
	f.registerReading(cmd)
	return cmd
}

func printTrust(cmd *cobra.Command, c *ledgerapi.Client, head ledger.Head) error {
	export, into := io.Pipe()
	go func() { _ = into.CloseWithError(c.Export(cmd.Context(), into, head)) }() // which never fails
	defer func() { _ = export.Close() }()
	trust, err := ledger.NewTrust(export, head)
	if err != nil {
		return err
	}
	return command.WriteJSON(cmd.OutOrStdout(), trust)
}

func readTrust(cmd *cobra.Command, path string) (*ledger.Trust, error) {
	file, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	trust := new(ledger.Trust)
	document, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxTrust+1))
	if len(document) > maxTrust {
		err = errors.New("it is larger than the limit of 1 GiB")
	} else if err == nil {
		err = json.Unmarshal(document, trust)
	}
	if err != nil {
		return nil, fmt.Errorf("--trust %q: %w; give what synod ledger trust printed", path, err)
	}
	return trust, nil
}

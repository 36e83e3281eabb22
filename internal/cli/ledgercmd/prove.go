package ledgercmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

type proveFlags struct {
	clientFlags
	from, head headFlag
}

func newProve() *cobra.Command {
	f := &proveFlags{}
	cmd := &cobra.Command{
		Use:   "prove RECEIPTS | --from HEAD",
		Short: "Prove that a later head covers some receipts, or extends an earlier head",
		Long: `Print, for each receipt in a file, one that leads to a later head. With --from, print the
proof that the later head extends that one. Each proof is checked before it is printed,
so this fails if history has been rewritten.`,
		Example: "  synod ledger prove receipts.jsonl > renewed.jsonl",
		Args:    command.Takes(0, 1, "one file at most"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.from.given() == (len(args) == 1) {
				return command.Usagef("prove takes either a file of receipts or --from")
			}
			return f.with(cmd, func(c *ledgerapi.Client, info ledgerapi.Info) error {
				return f.run(cmd, c, f.head.or(info.Head), args)
			})
		},
	}
	cmd.Flags().Var(&f.from, "from", "the earlier head")
	cmd.Flags().Var(&f.head, "head", "the later head (default the present one)")
	f.registerReading(cmd)
	return cmd
}

func (f *proveFlags) run(cmd *cobra.Command, c *ledgerapi.Client, head ledger.Head, args []string) error {
	if f.from.given() {
		e, err := checkedExtension(cmd, c, f.from.Head, head)
		if err != nil {
			return err
		}
		return command.WriteJSON(cmd.OutOrStdout(), e)
	}
	input, err := openInput(cmd, args[0])
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }() // it was only read
	return eachDocument(input, func(document []byte) error { return renewReceipt(cmd, c, document, head) })
}

func checkedExtension(cmd *cobra.Command, c *ledgerapi.Client, from, to ledger.Head) (ledger.Extension, error) {
	e, err := c.Extension(cmd.Context(), from, to)
	if err == nil && (e.Verify(from) != nil || e.To != to) {
		err = errors.New("the node's proof does not lead from the one head to the other")
	}
	return e, err
}

// checkOneHistory checks that the higher of two heads extends the other.
func checkOneHistory(cmd *cobra.Command, c *ledgerapi.Client, a, b ledger.Head) error {
	if a.Height > b.Height {
		a, b = b, a
	}
	_, err := checkedExtension(cmd, c, a, b)
	return err
}

func renewReceipt(cmd *cobra.Command, c *ledgerapi.Client, document []byte, head ledger.Head) error {
	old, err := ledger.ParseReceipt(document)
	if err != nil {
		return err
	}
	renewed, err := c.Receipt(cmd.Context(), old.Transaction.Author, old.Transaction.Sequence, old.Block.Height, head)
	if err != nil {
		return err
	}
	if renewed.Block != old.Block || !chain.Same(renewed.Transaction, old.Transaction) {
		return errors.New("the ledger has another block or transaction in that place: the receipt is false, or history has been rewritten")
	}
	if err := renewed.Verify(head); err != nil {
		return err
	}
	// The old receipt also vouches for the blocks between its own and its head.
	if err := checkOneHistory(cmd, c, old.Head, head); err != nil {
		return err
	}
	return command.WriteJSON(cmd.OutOrStdout(), renewed)
}

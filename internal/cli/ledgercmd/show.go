package ledgercmd

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

func newShow() *cobra.Command {
	f := &clientFlags{}
	cmd := &cobra.Command{
		Use:   "show [HEIGHT [LAST]]",
		Short: "Show the ledger's head, or some of its blocks",
		Example: `  synod ledger show
  synod ledger show 1 20`,
		Args: command.Takes(0, 2, "a height or two at most"),
		RunE: func(cmd *cobra.Command, args []string) error {
			heights, err := parseHeights(args)
			if err != nil {
				return err
			}
			return f.with(cmd, func(c *ledgerapi.Client, info ledgerapi.Info) error { return showLedger(cmd, c, info, heights) })
		},
	}
	f.registerReading(cmd)
	return cmd
}

func parseHeights(args []string) (heights []uint64, err error) {
	for _, arg := range args {
		height, err := strconv.ParseUint(arg, 10, 64)
		if err != nil {
			return nil, command.Usagef("%q is not a block's height", arg)
		}
		if heights = append(heights, height); height < heights[0] {
			return nil, command.Usagef("the last height is below the first")
		}
	}
	return heights, nil
}

func showLedger(cmd *cobra.Command, c *ledgerapi.Client, info ledgerapi.Info, heights []uint64) error {
	if len(heights) == 0 {
		return command.Show(cmd, ledgerInfo(info))
	}
	last := max(min(heights[len(heights)-1], info.Head.Height), heights[0])
	for height := heights[0]; ; height++ {
		b, err := c.Block(cmd.Context(), height)
		if err == nil {
			err = command.Show(cmd, shownBlock(b))
		}
		if err != nil || height == last {
			return err
		}
	}
}

type ledgerInfo ledgerapi.Info

func (i ledgerInfo) Text() string {
	return command.Aligned(append([][]string{{"head", i.Head.String()}}, charterRows(i.Ledger, i.Charter)...))
}

func charterRows(id ledger.Hash, c ledger.Charter) [][]string {
	rows := [][]string{{"ledger", id.String()}, {"ordering", command.Printable(c.Ordering)}, {"finality", describeFinality(c.Depth)}}
	if len(c.Authors) == 0 {
		return append(rows, []string{"authors", "anyone"})
	}
	for _, author := range c.Authors {
		rows = append(rows, []string{"author", author.String()})
	}
	return rows
}

func describeFinality(depth uint64) string {
	if depth == 0 {
		return "final"
	}
	return fmt.Sprintf("only probable, at a depth of %s", command.CountOf(int(depth), "block"))
}

// describeTime goes by the difficulty to tell a miner's clock from log time.
func describeTime(h ledger.Header) string {
	if h.Difficulty > 0 {
		return time.Unix(0, int64(h.Time)).UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return "log time " + h.Time.Round(time.Millisecond).String()
}

type shownBlock ledgerapi.Block

func (b shownBlock) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "block %d  %v  %s\n", b.Height, b.Hash, describeTime(b.Header))
	for _, tx := range b.Transactions {
		fmt.Fprintf(&text, "  %v %d  %s\n", tx.Author, tx.Sequence, command.Printable(string(tx.Payload)))
	}
	return text.String()
}

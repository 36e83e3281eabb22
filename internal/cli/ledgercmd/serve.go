package ledgercmd

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/kv/backup"
)

type ledgerServeFlags struct {
	launch.NodeFlags
	member launch.MemberFlags
	ledger ledgerFlags
}

var ledgerWords = launch.NodeWords{
	Noun: "node", Title: "Node", DirSuffix: ".ledger", Port: ledgerPort, Token: "ledger",
	StateUsage: "bootstrap a ledger, or resync an emptied node of one", TokenUsage: "tells ledgers apart; under pow, a new ledger that is given none draws one",
}

func newLedgerServe() *cobra.Command {
	f := &ledgerServeFlags{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node of a ledger",
		Long: `Run one node of a ledger. With no flags it is a ledger of one. The flags for addresses
and TLS are those of synod serve. Every node takes the same --engine, token and --authors,
and under pow the same --depth, --block-interval and --difficulty.`,
		Example: `  synod ledger serve --name n1 --data-dir n1 --authors alice.pub \
    --listen-client-urls http://127.0.0.1:2479 --listen-peer-urls http://127.0.0.1:2480 \
    --initial-cluster n1=http://127.0.0.1:2480,n2=http://127.0.0.1:2482,n3=http://127.0.0.1:2484`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().SortFlags = false
	f.RegisterNode(cmd.Flags(), ledgerWords)
	f.ledger.register(cmd, &f.member, slog.LevelInfo)
	return cmd
}

func (f *ledgerServeFlags) run(cmd *cobra.Command) error {
	if err := f.ledger.check(cmd); err != nil {
		return err
	}
	cfg, err := f.member.Config(cmd)
	if err != nil {
		return err
	}
	if f.ledger.mined() && !cmd.Flags().Changed("initial-cluster-token") {
		f.Token = ""
	}
	return f.Serve(cmd, cfg, backup.RefuseEtcds, f.ledger.start)
}

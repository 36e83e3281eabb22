package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
)

type ledgerServeFlags struct {
	seatFlags
	member memberFlags
	ledger ledgerFlags
}

var ledgerSeat = seatWords{
	noun: "node", dirSuffix: ".ledger", port: ledgerPort, token: "ledger",
	stateUsage: "found a ledger, or refill an emptied node of one", tokenUsage: "tells ledgers apart; under pow, a new ledger that is given none draws one",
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
		Args: takesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().SortFlags = false
	f.registerSeat(cmd.Flags(), ledgerSeat)
	f.ledger.register(cmd, &f.member, slog.LevelInfo)
	return cmd
}

func (f *ledgerServeFlags) run(cmd *cobra.Command) error {
	if err := f.ledger.check(cmd); err != nil {
		return err
	}
	cfg, err := f.member.config(cmd)
	if err != nil {
		return err
	}
	if f.ledger.mined() && !cmd.Flags().Changed("initial-cluster-token") {
		f.token = ""
	}
	return rejoining(cmd, cfg, f.serve)
}

func (f *ledgerServeFlags) serve(cmd *cobra.Command, cfg synod.Config) (err error) {
	at, err := f.take(&cfg, refuseEtcds)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, at.leave()) }()

	life := newLifetime(cmd.Context())
	defer life.cancel(nil)
	tuneHeap(life.ctx)
	n, err := f.ledger.startNode(cfg, at.clients, life.fail)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, stopLedger(n)) }()
	if n.node.Ready(life.ctx) == nil {
		if err := show(cmd, servingLedger{Name: cfg.Name, Endpoints: cfg.ClientAddrs}); err != nil {
			return err
		}
	}
	return life.wait()
}

type servingLedger serving

func (s servingLedger) text() string {
	return fmt.Sprintf("Node %s is ready at %s\n", printable(s.Name), strings.Join(s.Endpoints, ","))
}

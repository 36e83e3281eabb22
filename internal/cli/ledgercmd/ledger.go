package ledgercmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

// ledgerPort is the default for clients, and the next for peers.
const ledgerPort = 2479

// New returns the command ledger.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ledger",
		Short: "Keep a tamper-evident audit trail",
		Example: `  synod ledger dev &
  synod ledger keygen alice
  synod ledger append --author-key alice.key hello > receipt.json
  synod ledger trust > trust.json
  synod ledger verify receipt.json --trust trust.json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return command.Usagef("ledger needs a command, such as dev or append")
		},
	}
	cmd.AddCommand(newLedgerDev(), newLedgerServe(), newLedgerKeygen(), newLedgerAppend(),
		newLedgerShow(), newLedgerProve(), newLedgerExport(), newLedgerTrust(), newLedgerVerify())
	return cmd
}

// ledgerClientFlags are the store's client flags, with a ledger's defaults.
type ledgerClientFlags struct {
	kvclient.Flags
	local bool
}

func (f *ledgerClientFlags) register(cmd *cobra.Command) {
	f.Register(cmd)
	f.Endpoints, f.CommandTimeout = []string{fmt.Sprint("127.0.0.1:", ledgerPort)}, 10*time.Second
	for _, name := range []string{"endpoints", "command-timeout"} {
		cmd.Flag(name).DefValue = cmd.Flag(name).Value.String()
	}
}

// registerReading is for commands that change nothing.
func (f *ledgerClientFlags) registerReading(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.local, "local", false, "take one node's head, which needs no quorum and may be out of date")
}

// with calls use with a client.
func (f *ledgerClientFlags) with(use func(*ledgerapi.Client) error) error {
	if err := f.Check(); err != nil {
		return err
	}
	var urls []string
	for _, endpoint := range f.Endpoints {
		urls = append(urls, netflags.Place{Addr: strings.TrimPrefix(endpoint, netflags.Scheme(true)), Secure: strings.HasPrefix(endpoint, netflags.Scheme(true))}.URL())
	}
	client := ledgerapi.NewClient(urls, f.TLS, f.DialTimeout, f.CommandTimeout)
	defer client.Close()
	client.Local = f.local
	err := use(client)
	if errors.Is(err, ledgerapi.ErrUnreachable) {
		return fmt.Errorf("%s; start one, or check --endpoints", strings.TrimPrefix(err.Error(), "unavailable: "))
	}
	return err
}

// headFlag is a flag that takes a head. It is zero unless given.
type headFlag struct{ ledger.Head }

func (h *headFlag) Set(s string) error {
	if err := h.UnmarshalText([]byte(strings.TrimSpace(s))); err != nil || h.given() {
		return err
	}
	return errors.New("no ledger has that head")
}

func (h *headFlag) Type() string { return "HEIGHT:HASH" }

func (h *headFlag) given() bool { return h.Head != ledger.Head{} }

func (h *headFlag) String() string {
	if !h.given() {
		return ""
	}
	return h.Head.String()
}

// or returns the head if it was given, and otherwise another.
func (h *headFlag) or(other ledger.Head) ledger.Head { return cmp.Or(h.Head, other) }

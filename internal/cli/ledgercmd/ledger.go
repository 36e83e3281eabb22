package ledgercmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

// ledgerPort is the default for clients, and the next for peers.
const ledgerPort = 2479

// New returns the command ledger.
func New() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:   "ledger",
		Short: "Keep a tamper-evident audit trail",
		Example: `  synod ledger dev &
  synod ledger keygen alice
  synod ledger append --author-key alice.key hello > receipt.json
  synod ledger trust > trust.json
  synod ledger verify receipt.json --trust trust.json`,
	}, "a command, such as dev or append",
		newDev(), newServe(), newKeygen(), newAppend(),
		newShow(), newProve(), newExport(), newTrust(), newVerify())
}

// clientFlags are the store's client flags, with a ledger's defaults.
type clientFlags struct {
	kvclient.Flags
	local bool
}

func (f *clientFlags) register(cmd *cobra.Command) {
	f.RegisterWithoutUser(cmd)
	f.Endpoints, f.CommandTimeout = []string{fmt.Sprint("127.0.0.1:", ledgerPort)}, 10*time.Second
	for _, name := range []string{"endpoints", "command-timeout"} {
		cmd.Flag(name).DefValue = cmd.Flag(name).Value.String()
	}
}

// registerReading is for commands that change nothing.
func (f *clientFlags) registerReading(cmd *cobra.Command) {
	f.register(cmd)
	cmd.Flags().BoolVar(&f.local, "local", false, "take one node's head, which needs no quorum and may be out of date")
}

// with calls use with a client, and what its node says of the ledger.
func (f *clientFlags) with(cmd *cobra.Command, use func(*ledgerapi.Client, ledgerapi.Info) error) error {
	if err := f.Check(); err != nil {
		return err
	}
	if slices.ContainsFunc(f.Endpoints, kvclient.IsSocket) {
		return command.Usagef("--endpoints has a Unix socket, which the ledger's client does not dial")
	}
	urls := lists.Map(f.Endpoints, func(raw string) string {
		return endpoint.Scheme(f.Secure()) + strings.TrimPrefix(raw, endpoint.Scheme(true))
	})
	client := ledgerapi.NewClient(urls, f.TLS, f.DialTimeout, f.CommandTimeout)
	defer client.Close()
	client.Local = f.local
	info, err := client.Info(cmd.Context())
	if err == nil {
		err = use(client, info)
	}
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

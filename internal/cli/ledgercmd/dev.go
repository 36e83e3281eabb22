package ledgercmd

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/devcluster"
	"github.com/synod/synod/internal/host/lifecycle"
)

// fixedFlags are those that a dev ledger's first run fixes.
var fixedFlags = []string{"engine", "nodes", "port", "authors", "depth", "block-interval", "difficulty"}

// A ledgerLayout has their values, and a token that makes the ledger unlike any other.
type ledgerLayout struct {
	Token string            `json:"token"`
	Flags map[string]string `json:"flags"`
}

type devFlags struct {
	dev    launch.DevFlags
	ledger ledgerFlags
}

func newDev() *cobra.Command {
	f := &devFlags{}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole ledger in one process",
		Long: `Run a whole ledger in one process, on real sockets and files. Node i, from 0, serves
clients on port+2i and its peers on port+2i+1, all on 127.0.0.1. A second run finds the
data of the first, and takes from it whatever is fixed at bootstrap.`,
		Example: "  synod ledger dev --engine pow --nodes 5 --topology ring:5 --data-dir mined",
		Args:    command.TakesNothing,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.dev.RegisterDev(cmd.Flags(), ledgerWords, devcluster.File{Dir: "synod-ledger", Name: "ledger.json"})
	f.ledger.register(cmd, &f.dev.MemberFlags, slog.LevelWarn)
	return cmd
}

func (f *devFlags) run(cmd *cobra.Command) (err error) {
	saved, first, err := f.settle(cmd)
	if err != nil {
		return err
	}
	shared, err := f.dev.Config(cmd)
	if err != nil {
		return err
	}
	dir, err := host.OpenDir(f.dev.File.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	listeners, err := f.dev.Bind(cmd, dir, first, saved)
	if err != nil {
		return err
	}
	shared.Token = saved.Token
	return lifecycle.Run(cmd.Context(), func(g *lifecycle.Group) error {
		if err := f.dev.StartAll(g, shared, listeners, f.ledger.start); err != nil || !g.Ready() {
			return err
		}
		return command.Show(cmd, devLedger{f.dev.Cluster(), f.ledger.authors.String() != ""})
	})
}

// settle gives the fixed flags their values, from the first run if there has been one.
func (f *devFlags) settle(cmd *cobra.Command) (saved ledgerLayout, first bool, err error) {
	if err := f.ledger.authors.resolve(); err != nil {
		return saved, false, err
	}
	if first, err = f.dev.File.Load(&saved); first {
		saved = f.bootstrap(cmd)
	} else if err == nil {
		err = f.adopt(cmd, saved)
	}
	if err != nil {
		return saved, first, err
	}
	f.dev.Engine = f.dev.Protocol.Value
	sized := f.dev.Layout
	if f.ledger.mined() {
		sized.Engine = "" // which takes any number
	}
	if err := cmp.Or(f.ledger.check(cmd), launch.CheckLayout(sized)); err != nil {
		return saved, first, err
	}
	for _, p := range f.dev.Peers() {
		if _, err := f.ledger.configure(synod.Config{Name: p.Name, Peers: f.dev.Peers()}); err != nil {
			return saved, first, err
		}
	}
	return saved, first, nil
}

func (f *devFlags) bootstrap(cmd *cobra.Command) ledgerLayout {
	f.dev.FitEngine(cmd)
	fresh := ledgerLayout{Token: rand.Text(), Flags: map[string]string{}}
	for _, name := range fixedFlags {
		fresh.Flags[name] = cmd.Flag(name).Value.String()
	}
	return fresh
}

func (f *devFlags) adopt(cmd *cobra.Command, saved ledgerLayout) error {
	if saved.Token == "" {
		return f.dev.File.Damaged()
	}
	for _, name := range fixedFlags {
		switch flag, value := cmd.Flag(name), saved.Flags[name]; {
		case flag.Value.String() == value:
		case flag.Changed:
			return fmt.Errorf("%q holds a ledger that was made with --%s %q; leave out that flag, or choose another --data-dir", f.dev.File.Dir, name, value)
		case flag.Value.Set(value) != nil:
			return f.dev.File.Damaged()
		}
	}
	return nil
}

type devLedger struct {
	launch.DevCluster
	limited bool // to named authors, so that a new key would be refused
}

func (c devLedger) Text() string {
	try := "Try: synod ledger keygen me && synod ledger append --author-key me.key"
	if c.limited {
		try = "Try, with the key of an author: synod ledger append --author-key NAME.key"
	}
	return fmt.Sprintf(`The ledger is ready, with its data in %s. Ctrl-C stops it.
Endpoints: %s
%s hello --endpoints %s
`, command.Printable(c.DataDir), strings.Join(c.Endpoints, ","), try, c.Endpoints[0])
}

package ledgercmd

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/cli/servecmd"
	"github.com/synod/synod/internal/host"
)

const (
	ledgerLayoutFile  = "ledger.json"
	ledgerLayoutDraft = ledgerLayoutFile + ".tmp"
)

// fixedFlags are those that a dev ledger's first run fixes.
var fixedFlags = []string{"engine", "nodes", "port", "authors", "depth", "block-interval", "difficulty"}

// A ledgerLayout has their values, and a token that makes the ledger unlike any other.
type ledgerLayout struct {
	Token string            `json:"token"`
	Flags map[string]string `json:"flags"`
}

type ledgerDevFlags struct {
	dev    servecmd.DevFlags
	ledger ledgerFlags
}

func newLedgerDev() *cobra.Command {
	f := &ledgerDevFlags{}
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
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.dev.Nodes, "nodes", 3, "number of nodes; 4 for pbft")
	flags.IntVar(&f.dev.Port, "port", ledgerPort, "first node's client port")
	flags.StringVar(&f.dev.DataDir, "data-dir", "synod-ledger", "`directory` for the nodes' data")
	f.ledger.register(cmd, &f.dev.MemberFlags, slog.LevelWarn)
	return cmd
}

func (f *ledgerDevFlags) run(cmd *cobra.Command) (err error) {
	saved, first, err := f.settle(cmd)
	if err != nil {
		return err
	}
	shared, err := f.dev.Config(cmd)
	if err != nil {
		return err
	}
	dir, err := host.OpenDir(f.dev.DataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	listeners, err := netflags.Listen("port", f.dev.Addrs()...)
	if err == nil && first {
		err = f.save(dir, saved)
	}
	if err != nil {
		netflags.CloseAll(listeners)
		return err
	}

	life := command.NewLifetime(cmd.Context())
	defer life.Cancel(nil)
	launch.TuneHeap(life.Ctx)
	shared.Token = saved.Token
	nodes, err := f.start(shared, listeners, life.Fail)
	defer func() {
		f.dev.Logs.Hush() // or each node would warn of those that stop before it
		err = cmp.Or(err, stopLedger(nodes...))
	}()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.node.Ready(life.Ctx) != nil {
			return life.Wait()
		}
	}
	if err := command.Show(cmd, devLedger{f.dev.Cluster(), f.ledger.authors.String() != ""}); err != nil {
		return err
	}
	return life.Wait()
}

// settle gives the fixed flags their values, from the first run if there has been one.
func (f *ledgerDevFlags) settle(cmd *cobra.Command) (saved ledgerLayout, first bool, err error) {
	if err := f.ledger.authors.resolve(); err != nil {
		return saved, false, err
	}
	encoded, err := os.ReadFile(filepath.Join(f.dev.DataDir, ledgerLayoutFile))
	if first = errors.Is(err, fs.ErrNotExist); first {
		saved, err = f.found(cmd), nil
	} else if err == nil {
		saved, err = f.adopt(cmd, encoded)
	}
	if err != nil {
		return saved, first, err
	}
	f.dev.Engine = f.dev.Protocol.Value
	sized := f.dev.Layout
	if f.ledger.mined() {
		sized.Engine = "" // which takes any number
	}
	if err := cmp.Or(f.ledger.check(cmd), sized.Check()); err != nil {
		return saved, first, err
	}
	for _, p := range f.peers() {
		if _, err := f.ledger.configure(synod.Config{Name: p.Name, Peers: f.peers()}); err != nil {
			return saved, first, err
		}
	}
	return saved, first, nil
}

func (f *ledgerDevFlags) found(cmd *cobra.Command) ledgerLayout {
	if !cmd.Flags().Changed("nodes") {
		f.dev.Nodes = max(f.dev.Nodes, launch.EngineNamed(f.dev.Protocol.Value).MinVoters)
	}
	fresh := ledgerLayout{Token: rand.Text(), Flags: map[string]string{}}
	for _, name := range fixedFlags {
		fresh.Flags[name] = cmd.Flag(name).Value.String()
	}
	return fresh
}

func (f *ledgerDevFlags) adopt(cmd *cobra.Command, encoded []byte) (saved ledgerLayout, err error) {
	damaged := fmt.Errorf("%q is damaged; restore it, or choose another --data-dir", filepath.Join(f.dev.DataDir, ledgerLayoutFile))
	if json.Unmarshal(encoded, &saved) != nil || saved.Token == "" {
		return saved, damaged
	}
	for _, name := range fixedFlags {
		switch flag, value := cmd.Flag(name), saved.Flags[name]; {
		case flag.Value.String() == value:
		case flag.Changed:
			return saved, fmt.Errorf("%q holds a ledger that was made with --%s %q; leave out that flag, or choose another --data-dir", f.dev.DataDir, name, value)
		case flag.Value.Set(value) != nil:
			return saved, damaged
		}
	}
	return saved, nil
}

func (f *ledgerDevFlags) save(dir *host.Dir, l ledgerLayout) error {
	names, err := dir.List()
	if slices.ContainsFunc(names, func(name string) bool { return name != ledgerLayoutDraft }) {
		return fmt.Errorf("%q holds files that synod ledger dev did not make; choose another --data-dir", f.dev.DataDir)
	}
	if err != nil {
		return err
	}
	return servecmd.SaveJSON(dir, ledgerLayoutDraft, ledgerLayoutFile, l)
}

func (f *ledgerDevFlags) peers() (peers []synod.Peer) {
	for i, pair := range slices.Collect(slices.Chunk(f.dev.Addrs(), 2)) {
		peers = append(peers, synod.Peer{Name: fmt.Sprintf("n%d", i), Addr: pair[1]})
	}
	return peers
}

// start returns the nodes that it started, even along with an error.
func (f *ledgerDevFlags) start(shared synod.Config, listeners []net.Listener, fail func(error)) (nodes []*ledgerNode, err error) {
	shared.Peers, shared.Writers = f.peers(), f.dev.Writers()
	certs, err := f.dev.Certify(shared.Peers)
	if err != nil {
		netflags.CloseAll(listeners)
		return nil, err
	}
	for i, peer := range shared.Peers {
		cfg := shared
		cfg.Name, cfg.Dir, cfg.TLS = peer.Name, filepath.Join(f.dev.DataDir, peer.Name), certs[peer.Name]
		cfg.Logger, cfg.Listeners = shared.Logger.With("node", peer.Name), listeners[2*i+1:2*i+2]
		n, err := f.ledger.startNode(cfg, listeners[2*i:2*i+1], fail)
		if err != nil {
			netflags.CloseAll(listeners[2*i+2:])
			return nodes, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

type devLedger struct {
	servecmd.DevCluster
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

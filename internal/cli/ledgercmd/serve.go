package ledgercmd

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/lifecycle"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/ledger"
)

type serveFlags struct {
	launch.NodeFlags
	member launch.MemberFlags
	ledger ledgerFlags
}

var ledgerWords = launch.NodeWords{
	Noun: "node", Title: "Node", DirSuffix: ".ledger", Port: ledgerPort, Token: "ledger",
	StateUsage: "bootstrap a ledger, or resync an emptied node of one", TokenUsage: "tells ledgers apart; under pow, a new ledger that is given none draws one",
}

func newServe() *cobra.Command {
	f := &serveFlags{}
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

func (f *serveFlags) run(cmd *cobra.Command) error {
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
	checkDir := func(dir string) (bool, error) { return false, backup.RefuseEtcds(dir) }
	return f.Serve(cmd, cfg, checkDir, f.ledger.start)
}

var (
	// engineOnlyFlags and workOnlyFlags would do nothing under the other kind of ordering.
	engineOnlyFlags = []string{"election-timeout", "heartbeat-interval", "snapshot-after", "hold-version", "observer", "writers"}
	workOnlyFlags   = []string{"depth", "block-interval", "difficulty", "hash-rate", "topology"}
)

// ledgerFlags are those that a ledger's serve and dev share, besides [launch.MemberFlags].
type ledgerFlags struct {
	member   *launch.MemberFlags
	authors  authorList
	work     ledger.Work
	hashRate int
	topology string
}

func (f *ledgerFlags) register(cmd *cobra.Command, member *launch.MemberFlags, logLevel slog.Level) {
	flags, store := cmd.Flags(), new(cobra.Command)
	f.member = member
	member.Register(store, logLevel)
	member.Protocol.Allowed = append(member.Protocol.Allowed, ledger.ProofOfWork)
	for _, name := range []string{
		"engine", "election-timeout", "heartbeat-interval", "snapshot-after", "hold-version",
		"log-level", "log-format", "log-outputs", "cors", "host-whitelist",
	} {
		flags.AddFlag(store.Flag(name))
	}
	flags.Var(&f.authors, "authors", "the only authors who may append, or files of them, fixed at bootstrap (default anyone)")
	flags.IntVar(&f.work.Depth, "depth", 6, "under pow, how many `blocks` deep is final, fixed at bootstrap")
	flags.DurationVar(&f.work.Interval, "block-interval", time.Second, "under pow, the time that a block should take, fixed at bootstrap")
	flags.Uint64Var(&f.work.Difficulty, "difficulty", 0, "under pow, the `hashes` that a block takes at first, fixed at bootstrap (default 400,000 for each second)")
	flags.IntVar(&f.hashRate, "hash-rate", 100_000, "under pow, the most `hashes` a second that a node tries; 0 for none")
	flags.StringVar(&f.topology, "topology", "", "under pow, a DOT or GML `file` or a shape that says who gossips with whom (default all)")
}

func (f *ledgerFlags) mined() bool { return f.member.Protocol.Value == ledger.ProofOfWork }

func (f *ledgerFlags) check(cmd *cobra.Command) error {
	idle := workOnlyFlags
	if f.mined() {
		idle = engineOnlyFlags
	}
	switch i := slices.IndexFunc(idle, cmd.Flags().Changed); {
	case i >= 0:
		return command.Usagef("--%s has no meaning under --engine %s", idle[i], f.member.Protocol.Value)
	case f.work.Depth < 1 || f.work.Depth > chain.MaxDepth:
		return command.Usagef("--depth must be from 1 to %d", chain.MaxDepth)
	case f.work.Interval < chain.MinInterval || f.work.Interval > chain.MaxInterval:
		return command.Usagef("--block-interval must be from %v to %v", chain.MinInterval, chain.MaxInterval)
	case f.work.Difficulty > chain.MaxDifficulty:
		return command.Usagef("--difficulty must be at most %d", uint64(chain.MaxDifficulty))
	case f.hashRate < 0:
		return command.Usagef("--hash-rate must not be negative")
	}
	return cmp.Or(f.authors.resolve(), f.member.Web.Apply(new(httpserve.Browsers)))
}

// configure completes a member's configuration.
func (f *ledgerFlags) configure(member synod.Config) (cfg ledger.Config, err error) {
	cfg = ledger.Config{Config: member, Authors: f.authors.authors}
	if f.mined() {
		cfg.Work, cfg.HashRate = f.work, cmp.Or(f.hashRate, -1)
		cfg.Neighbours, err = f.neighbours(member)
	}
	return cfg, err
}

// start is a [launch.StartFunc].
func (f *ledgerFlags) start(g *lifecycle.Group, member synod.Config, ports launch.Ports) error {
	api := httpserve.Config{Logger: member.Logger}
	cfg, err := f.configure(member)
	if err := cmp.Or(err, f.member.Web.Apply(&api.Browsers)); err != nil {
		host.CloseAll(slices.Concat(ports.Clients, member.Listeners))
		return err
	}
	node, err := ledger.Start(cfg)
	if err != nil {
		host.CloseAll(ports.Clients)
		return err
	}
	api.Browsers.Advertised = func() []string { return cfg.ClientAddrs }
	server := httpserve.New(ledgerapi.Routes(node), api)
	s := &lifecycle.Service{Title: fmt.Sprintf("node %q", cfg.Name), Node: node, Drain: server.Shutdown, Stop: node.Shutdown}
	g.Add(s)
	g.Serve(s, ports.Clients, server.Serve)
	return nil
}

// neighbours reads the topology. Its nodes are the members by name or, as in a shape,
// are numbered in the order of the members' names.
func (f *ledgerFlags) neighbours(member synod.Config) (neighbours []string, err error) {
	if f.topology == "" {
		return nil, nil
	}
	g, err := topologycmd.Open(f.topology)
	if err != nil {
		return nil, err
	}
	members := lists.Map(member.Peers, func(p synod.Peer) string { return p.Name })
	slices.Sort(members)
	names := g.Names()
	if _, named := g.Index(member.Name); !named && g.Len() == len(members) {
		for i, name := range members {
			if node, numbered := g.Index(fmt.Sprint(i)); numbered {
				names[node] = name
			}
		}
	}
	self := slices.Index(names, member.Name)
	if self < 0 {
		return nil, command.Usagef("--topology has no node %q; name its nodes as the members, or number all %d from 0", member.Name, len(members))
	}
	for _, node := range g.Neighbours(self) {
		if neighbours = append(neighbours, names[node]); !slices.Contains(members, names[node]) {
			return nil, command.Usagef("--topology links %q to %q, which is not among the members", member.Name, names[node])
		}
	}
	if len(neighbours) == 0 && len(members) > 1 {
		return nil, command.Usagef("--topology links %q to nobody, so it would mine a ledger of its own", member.Name)
	}
	return neighbours, nil
}

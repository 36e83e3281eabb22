package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/discovery"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/lifecycle"
)

// NodeFlags say who one member of a store or a ledger is, and where it and its founders are.
type NodeFlags struct {
	words                          NodeWords
	Name, DataDir                  string
	listenClient, advertiseClient  string
	listenPeer, advertisePeer      string
	initialCluster, Token, profile string
	tls                            serveTLS
	state                          command.Choice
	insecure, observer             bool
	writers                        []string

	// Only the store has flags for these.
	isStore                     bool
	listenHTTP, listenMetrics   string
	insecureMetrics, sharePorts bool
	discovery                   discovery.Flags
	found                       discovery.Found // at the latest start
	// FoundsWithRoot says that a cluster which the member founds has authentication on.
	FoundsWithRoot bool
	passwordsOnly  bool // nothing else keeps strangers from a client port
}

// NodeWords are what differs in those flags between a store and a ledger.
type NodeWords struct {
	Noun, Title            string // such as "member" and "Member"
	DirSuffix, Token       string
	StateUsage, TokenUsage string
	Host                   string // that is listened on
	Port                   int    // for clients; the next is for peers
	Silent                 bool   // only the log says that the member is ready
}

// RegisterNode adds the flags to a command.
func (f *NodeFlags) RegisterNode(flags *pflag.FlagSet, w NodeWords) {
	f.words, f.state = w, command.OneOf("new", "existing")
	say := strings.NewReplacer("member", w.Noun).Replace
	atHost := "http://" + cmp.Or(w.Host, "127.0.0.1") + ":"
	flags.StringVar(&f.Name, "name", "default", say("this member's name"))
	flags.StringVar(&f.DataDir, "data-dir", "", say("`directory` for this member's data (default NAME"+w.DirSuffix+")"))
	flags.StringVar(&f.listenClient, netflags.ClientFlag, fmt.Sprint(atHost, w.Port), "`URLs` to serve clients on")
	flags.StringVar(&f.advertiseClient, "advertise-client-urls", "", "client `URLs` to publish (default those listened on)")
	flags.StringVar(&f.listenPeer, netflags.PeerFlag, fmt.Sprint(atHost, w.Port+1), say("`URLs` to accept other members on"))
	flags.StringVar(&f.advertisePeer, AdvertisePeerFlag, "",
		say("`URL` that other members dial (default this member's in --initial-cluster, or the first listened on)"))
	flags.StringVar(&f.initialCluster, "initial-cluster", "", say("initial members, as `NAME=URL,...` (default this one alone)"))
	flags.Var(&f.state, "initial-cluster-state", w.StateUsage)
	flags.StringVar(&f.Token, "initial-cluster-token", w.Token, w.TokenUsage)
	flags.BoolVar(&f.observer, "observer", false, "follow the pbft voters of --initial-cluster without being a member")
	flags.StringSliceVar(&f.writers, "writers", nil, "under pbft, the only `NAMES` that may write, or all; needed at bootstrap, and then fixed")
	f.tls.register(flags)
	flags.BoolVar(&f.insecure, "insecure", false, "allow listening and talking beyond loopback without demanding certificates")
	flags.StringVar(&f.profile, "cpuprofile", "", "write a CPU profile of the whole run to this `file`")
}

// RegisterStore adds the flags of etcd's that a ledger lacks.
func (f *NodeFlags) RegisterStore(flags *pflag.FlagSet) {
	f.isStore = true
	flags.StringVar(&f.listenHTTP, netflags.HTTPFlag, "", "`URLs` that serve HTTP alone, which leaves --listen-client-urls to gRPC")
	flags.StringVar(&f.listenMetrics, netflags.MetricsFlag, "", "`URLs` that serve only metrics and health")
	flags.BoolVar(&f.insecureMetrics, "insecure-metrics", false, "as --insecure, but for --listen-metrics-urls alone")
	flags.BoolVar(&f.sharePorts, "socket-reuse-port", false, "let other programs listen on the same ports")
	f.tls.registerAuto(flags)
	f.discovery.Register(flags)
}

// waiver says how to turn on a switch. A variable does for a command line that cannot be edited.
func (f *NodeFlags) waiver(flag string) string {
	if !f.isStore {
		return "--" + flag
	}
	return fmt.Sprintf("--%s (or SYNOD_%s=true)", flag, strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

// A StartFunc starts one node in a group. It takes over the listeners of its clients and peers, even if it fails.
type StartFunc func(*lifecycle.Group, synod.Config, Ports) error

// A DirCheck refuses a data directory, or reports whether others have files there too.
type DirCheck func(dir string) (shared bool, err error)

// Serve runs one node until a signal arrives or it fails, and says when it is ready.
func (f *NodeFlags) Serve(cmd *cobra.Command, shared synod.Config, checkDir DirCheck, start StartFunc) error {
	return lifecycle.Rejoining(cmd.Context(), shared.Logger, func() error {
		cfg := shared
		ports, err := f.open(cmd.Context(), &cfg, checkDir)
		if err != nil {
			return command.UnlessInterrupted(cmd.Context(), err)
		}
		defer host.CloseAll(slices.Concat(ports.HTTP, ports.Metrics)) // in case the node has not taken them over
		stopProfile, err := lifecycle.StartProfile(f.profile)
		if err != nil {
			host.CloseAll(slices.Concat(ports.Clients, cfg.Listeners))
			return err
		}
		err = lifecycle.Run(cmd.Context(), func(g *lifecycle.Group) error {
			defer f.followDiscovery(g)()
			if err := start(g, cfg, ports); err != nil || !g.Ready() || f.words.Silent {
				return err
			}
			return command.Show(cmd, serving{f.words.Title, cfg.Name, cfg.ClientAddrs})
		})
		return errors.Join(err, stopProfile())
	})
}

// followDiscovery has the node start again if it finds more founders, until stop is called.
// Those that looked at different times would otherwise refuse each other for ever.
func (f *NodeFlags) followDiscovery(g *lifecycle.Group) (stop func()) {
	ctx, stop := context.WithCancel(g.Ctx)
	if awaitMore := f.found.AwaitMore; awaitMore != nil {
		go func() {
			if awaitMore(ctx) {
				g.Fail(lifecycle.ErrMoreFounders)
			}
		}()
	}
	return stop
}

type serving struct {
	title     string
	Name      string   `json:"name"`
	Endpoints []string `json:"endpoints"`
}

func (s serving) Text() string {
	return fmt.Sprintf("%s %s is ready at %s\n", s.title, command.Printable(s.Name), strings.Join(s.Endpoints, ","))
}

// open checks the flags and the data directory, and only then opens the ports. It completes cfg.
func (f *NodeFlags) open(ctx context.Context, cfg *synod.Config, checkDir DirCheck) (ports Ports, err error) {
	if cfg.Dir, err = command.DataDirOf(f.DataDir, f.Name, f.words.DirSuffix); err != nil {
		return ports, err
	}
	cfg.Name, cfg.Token, cfg.Observer, cfg.Insecure = f.Name, f.Token, f.observer, f.insecure
	cfg.Writers = append(cfg.Writers, lists.Map(f.writers, strings.TrimSpace)...)
	joined := readRecord(cfg.Dir, cfg.Name)
	at, err := f.places(cfg.Dir, joined)
	if err != nil {
		return ports, err
	}
	shared, err := checkDir(cfg.Dir)
	if err != nil {
		return ports, err
	}
	if err := f.meetPeers(ctx, cfg, &at, joined); err != nil {
		return ports, err
	}
	b := binder{sharePorts: f.sharePorts, logger: cfg.Logger}
	if b.clientTLS, err = f.meetClients(cfg, at); err != nil {
		return ports, err
	}
	if ports, cfg.Listeners, err = b.bindAll(at); err == nil && !shared {
		lifecycle.MakePrivate(cfg.Dir, cfg.Logger)
	}
	return ports, err
}

// places reads the flags that say where to listen.
func (f *NodeFlags) places(dir string, joined *record) (at places, err error) {
	read := func(flag, list string, g netflags.Guard) (found []endpoint.Place) {
		if err == nil {
			found, err = netflags.ParseListenURLs(flag, list, g)
		}
		return found
	}
	clients := netflags.Guard{Insecure: f.insecure, CertAuth: f.tls.demandsOfClients(), Waiver: f.waiver("insecure")}
	peers, metrics := clients, clients
	peers.CertAuth = f.tls.provesPeers()
	metrics.Insecure, metrics.Waiver = f.insecure || f.insecureMetrics, f.waiver("insecure-metrics")
	if f.isStore {
		clients.Passwords, clients.PasswordFlag = f.mayHaveUsers(dir, joined), RootPasswordFlag
	}
	at.clients = read(netflags.ClientFlag, f.listenClient, clients)
	at.peers = read(netflags.PeerFlag, f.listenPeer, peers)
	at.http = read(netflags.HTTPFlag, f.listenHTTP, clients)
	at.metrics = read(netflags.MetricsFlag, f.listenMetrics, metrics)
	f.passwordsOnly = slices.ContainsFunc(slices.Concat(at.clients, at.http), clients.Exposes)
	if err == nil && len(at.peers) == 0 {
		return at, command.Usagef("--listen-peer-urls is empty; for a cluster of one, http://localhost:0 will do")
	}
	for _, addr := range netflags.AddrsOf(at.clients) {
		if err == nil && endpoint.Port(addr) != 0 && slices.Contains(netflags.AddrsOf(at.peers), addr) {
			return at, command.Usagef("--listen-client-urls and --listen-peer-urls both have %s; give each a port of its own", addr)
		}
	}
	return at, err
}

// meetPeers gives cfg its peers, and its TLS if they speak that. It leaves in at only the peer URLs of their scheme.
func (f *NodeFlags) meetPeers(ctx context.Context, cfg *synod.Config, at *places, joined *record) error {
	l, err := f.lineUp(ctx, at.peers, joined, cfg.Logger)
	if err != nil {
		return err
	}
	if EngineNamed(cfg.Engine).Byzantine && slices.ContainsFunc(l.others, isNameless) {
		return command.Usagef("under pbft a voter is known by its name, which DNS does not give; list each as NAME=URL in --initial-cluster")
	}
	at.peers = slices.DeleteFunc(at.peers, func(p endpoint.Place) bool {
		if p.Secure != l.own.Secure {
			cfg.Logger.Warn("not listening at this URL, as all peers take one scheme", "url", p.URL())
		}
		return p.Secure != l.own.Secure
	})
	source, err := f.tls.forPeers(cfg, append(published(at.peers), l.own))
	if err != nil {
		return err
	} else if source != nil {
		cfg.TLS = (*synod.TLS)(source.Handle())
	}
	if joined != nil {
		if addr := joined.address(ctx, l, f.heldAlone(at.peers)); addr != l.own.Addr && (source == nil || source.Current().Covers(addr) == nil) {
			cfg.Logger.Info("keeping the peer address that the cluster knows", "recorded", addr, "given", l.own.Addr)
			l.own.Addr = addr
		}
	}
	l.warnIfUnreachable(at.peers, cfg.Logger)
	cfg.Peers = l.peers(cfg.Name)
	cfg.Join = f.state.Value == "existing" && (joined == nil || len(cfg.Peers) > 1)
	return nil
}

// meetClients gives cfg the URLs to publish, and returns the TLS for clients, if any URL asks for that.
func (f *NodeFlags) meetClients(cfg *synod.Config, at places) (*pki.Source, error) {
	advertised, err := netflags.ParseURLs("advertise-client-urls", f.advertiseClient)
	if err != nil {
		return nil, err
	} else if len(advertised) == 0 {
		advertised = published(at.clients)
	}
	for _, p := range advertised {
		if cfg.ClientAddrs = append(cfg.ClientAddrs, p.URL()); !endpoint.Dialable(p.Addr) {
			cfg.Logger.Warn("clients that follow the list of members cannot dial this URL; check --advertise-client-urls", "url", p.URL())
		}
	}
	return f.tls.forClients(cfg, at, advertised)
}

// StoreWords has the words and defaults of the store's members.
var StoreWords = NodeWords{
	Noun: "member", Title: "Member", DirSuffix: ".synod", Port: 2379, Token: "etcd-cluster",
	StateUsage: "bootstrap a cluster, or wait to be admitted to one", TokenUsage: "tells apart clusters with the same founders",
}

// heldAlone returns those of the places at which no other program can listen too.
func (f *NodeFlags) heldAlone(listening []endpoint.Place) []endpoint.Place {
	if f.sharePorts {
		return nil
	}
	return listening
}

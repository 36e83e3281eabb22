package launch

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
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
	ListenHTTP, ListenMetrics string
	InsecureMetrics           bool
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
	flags.StringVar(&f.listenClient, "listen-client-urls", fmt.Sprint(atHost, w.Port), "`URLs` to serve clients on")
	flags.StringVar(&f.advertiseClient, "advertise-client-urls", "", "client `URLs` to publish (default those listened on)")
	flags.StringVar(&f.listenPeer, "listen-peer-urls", fmt.Sprint(atHost, w.Port+1), say("`URLs` to accept other members on"))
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

// Ports are what a member listens on, besides the listeners in its Config.
type Ports struct{ Clients, Metrics []net.Listener }

// A StartFunc starts one node in a group. It takes over the listeners of its clients and peers, even if it fails.
type StartFunc func(*lifecycle.Group, synod.Config, Ports) error

// A DirCheck refuses a data directory, or reports whether others have files there too.
type DirCheck func(dir string) (shared bool, err error)

// Serve runs one node until a signal arrives or it fails, and says when it is ready.
func (f *NodeFlags) Serve(cmd *cobra.Command, shared synod.Config, checkDir DirCheck, start StartFunc) error {
	return lifecycle.Rejoining(cmd.Context(), shared.Logger, func() error {
		cfg := shared
		ports, err := f.open(&cfg, checkDir)
		if err != nil {
			return err
		}
		defer host.CloseAll(ports.Metrics) // in case the node has not taken them over
		stopProfile, err := lifecycle.StartProfile(f.profile)
		if err != nil {
			host.CloseAll(slices.Concat(ports.Clients, cfg.Listeners))
			return err
		}
		err = lifecycle.Run(cmd.Context(), func(g *lifecycle.Group) error {
			if err := start(g, cfg, ports); err != nil || f.words.Silent || !g.Ready() {
				return err
			}
			return command.Show(cmd, serving{f.words.Title, cfg.Name, cfg.ClientAddrs})
		})
		return errors.Join(err, stopProfile())
	})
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
func (f *NodeFlags) open(cfg *synod.Config, checkDir DirCheck) (s Ports, err error) {
	cfg.Name = f.Name
	if cfg.Dir, err = command.DataDirOf(f.DataDir, f.Name, f.words.DirSuffix); err != nil {
		return s, err
	}
	cfg.Join, cfg.Token, cfg.Observer = f.state.Value == "existing", f.Token, f.observer
	cfg.Insecure = f.insecure
	for _, name := range f.writers {
		cfg.Writers = append(cfg.Writers, strings.TrimSpace(name))
	}
	at, err := f.places(cfg)
	if err != nil {
		return s, err
	}
	outward := slices.Concat(at.clients, at.http, at.metrics)
	clientTLS, err := f.tls.load(cfg, outward, at.peers)
	if err != nil {
		return s, err
	}
	shared, err := checkDir(cfg.Dir)
	if err != nil {
		return s, err
	}
	all, err := at.listen()
	if err != nil {
		return s, err
	}
	if !shared {
		lifecycle.MakePrivate(cfg.Dir, cfg.Logger)
	}
	secureClients(all, outward, clientTLS)
	warnIfUnreachable(cfg, netflags.AddrsOf(at.peers))
	split := len(outward) - len(at.metrics)
	s.Clients, s.Metrics, cfg.Listeners = all[:split], all[split:len(outward)], all[len(outward):]
	return s, nil
}

// places are where a member listens.
type places struct{ clients, http, metrics, peers []netflags.Place }

// listen opens all the places, in the order of the fields, or none.
func (at places) listen() (all []net.Listener, err error) {
	flags := []string{"listen-client-urls", "listen-client-http-urls", netflags.MetricsFlag, "listen-peer-urls"}
	for i, group := range [][]netflags.Place{at.clients, at.http, at.metrics, at.peers} {
		opened, err := netflags.Listen(flags[i], netflags.AddrsOf(group)...)
		if err != nil {
			host.CloseAll(all)
			return nil, err
		}
		all = append(all, opened...)
	}
	return all, nil
}

// places reads the flags that hold URLs. It gives cfg the addresses to publish,
// and returns those to listen on.
func (f *NodeFlags) places(cfg *synod.Config) (at places, err error) {
	read := func(flag, list string, g netflags.Guard) (found []netflags.Place) {
		if err == nil {
			found, err = netflags.ParseListenURLs(flag, list, g)
		}
		return found
	}
	certAuth := f.tls.demandsOfClients()
	at.clients = read("listen-client-urls", f.listenClient, netflags.Guard{Insecure: f.insecure, CertAuth: certAuth})
	at.peers = read("listen-peer-urls", f.listenPeer, netflags.Guard{Insecure: f.insecure, CertAuth: true})
	if f.ListenHTTP != "" {
		at.http = read("listen-client-http-urls", f.ListenHTTP, netflags.Guard{Insecure: f.insecure, CertAuth: certAuth})
	}
	if f.ListenMetrics != "" {
		at.metrics = read(netflags.MetricsFlag, f.ListenMetrics, netflags.Guard{Insecure: f.insecure || f.InsecureMetrics, CertAuth: certAuth})
	}
	if err != nil {
		return at, err
	}
	published, err := advertised("advertise-client-urls", f.advertiseClient, at.clients)
	if err != nil {
		return at, err
	}
	cfg.ClientAddrs = lists.Map(published, netflags.Place.URL)
	if cfg.Peers, err = f.initialPeers(at.peers); err != nil {
		return at, err
	}
	for _, addr := range netflags.AddrsOf(at.clients) {
		if netflags.Dialable(addr) && slices.Contains(netflags.AddrsOf(at.peers), addr) {
			return at, command.Usagef("--listen-client-urls and --listen-peer-urls both have %s; give each a port of its own", addr)
		}
	}
	return at, cmp.Or(f.checkSchemes(at.peers), f.checkExposure(cfg.Peers, at.peers))
}

// checkExposure gives the library's refusal in the words of the flags.
func (f *NodeFlags) checkExposure(peers []synod.Peer, listening []netflags.Place) error {
	exposure := host.Exposure{Authenticated: slices.ContainsFunc(listening, netflags.IsSecure), Insecure: f.insecure}
	for _, p := range peers {
		if p.Name != f.Name && !exposure.Allows(p.Addr) {
			return command.Usagef("--initial-cluster puts %q at http://%s: %v; use https:// with --certs-dir, or add --insecure if you trust the network",
				p.Name, p.Addr, host.ErrExposed)
		}
	}
	return nil
}

// StoreWords has the words and defaults of the store's members.
var StoreWords = NodeWords{
	Noun: "member", Title: "Member", DirSuffix: ".synod", Port: 2379, Token: "etcd-cluster",
	StateUsage: "bootstrap a cluster, or wait to be admitted to one", TokenUsage: "tells apart clusters with the same founders",
}

package launch

import (
	"cmp"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/lifecycle"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/server"
	"github.com/synod/synod/internal/web"
)

// MemberFlags are the flags that serve and dev share.
type MemberFlags struct {
	Protocol      command.Choice
	timeouts      timeoutFlags
	snapshotAfter command.ByteSize
	holdVersion   bool
	Logs          logFlags
	maintenance   maintenanceFlags
	conns         connFlags
	Web           webFlags
	Auth          authFlags
	changes       changeFlags
	HTTPApart     bool   // HTTP has ports of its own
	Console       string // the address of synod dev's own dashboard
}

// Register adds the flags to a command.
func (f *MemberFlags) Register(cmd *cobra.Command, logLevel slog.Level) {
	f.snapshotAfter = 64 << 20
	f.Protocol = command.OneOf(engines.Names()...)
	flags := cmd.Flags()
	flags.Var(&f.Protocol, "engine", "the consensus protocol")
	f.timeouts.register(flags)
	flags.Var(&f.snapshotAfter, "snapshot-after", "log written between snapshots")
	flags.BoolVar(&f.holdVersion, "hold-version", false, "keep the cluster version, so that you can go back to the previous release")
	f.Logs.register(flags, logLevel)
	f.maintenance.register(cmd)
	f.Auth.register(flags)
	f.conns.register(flags)
	f.changes.register(flags)
	f.Web.register(cmd)
}

// TakeEtcdsDefaults follows Register, for a program that stands in for etcd.
func (f *MemberFlags) TakeEtcdsDefaults(flags *pflag.FlagSet) {
	f.timeouts.takeEtcdsDefaults(flags)
	f.Logs.asEtcd, f.Logs.format.Value = true, "json"
	flags.Lookup("log-format").DefValue = "json"
}

// Config returns the part of a member's configuration that these flags decide.
func (f *MemberFlags) Config(cmd *cobra.Command) (synod.Config, error) {
	cfg := synod.Config{Engine: f.Protocol.Value, SnapshotAfter: int64(f.snapshotAfter), HoldVersion: f.holdVersion}
	if err := f.timeouts.apply(cmd.Flags(), &cfg); err != nil {
		return cfg, err
	}
	var err error
	if f.Auth.rootPassword, err = f.Auth.RootFile.Read(); err != nil {
		return cfg, err
	}
	logger, err := f.Logs.open(cmd)
	if err != nil {
		return cfg, err
	}
	cfg.Logger = lifecycle.Throttled(logger)
	return cfg, nil
}

// EngineNamed is for a name that has been checked.
func EngineNamed(name string) engines.Kind {
	kind, _ := engines.Find(name)
	return kind
}

// StartMember runs a member of the store in g. It takes over the listeners, even if it fails.
func (f *MemberFlags) StartMember(g *lifecycle.Group, cfg synod.Config, clients []net.Listener) (*server.Server, error) {
	api := etcdapi.Config{Logger: cfg.Logger, PeerTLS: cfg.TLS != nil, Web: etcdapi.Web{Pprof: f.Web.pprof, Dashboard: web.OnMember(f.Console)}}
	api.Changes, api.Web.Apart = f.changes.config(), f.HTTPApart
	settings := server.Settings{RootPassword: f.Auth.rootPassword}
	if err := cmp.Or(f.maintenance.apply(&api, &settings.Maintenance), f.conns.apply(&api), f.Auth.apply(&api), f.Web.Apply(&api.Web.Browsers)); err != nil {
		host.CloseAll(slices.Concat(clients, cfg.Listeners))
		return nil, err
	}
	return server.Start(g, cfg, settings, api, clients)
}

// webFlags adjust the HTTP routes of the client port.
type webFlags struct {
	pprof          bool
	origins, hosts []string
}

func (f *webFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.pprof, "enable-pprof", false, "serve Go's profiles at /debug/pprof/ on the client port")
	flags.StringSliceVar(&f.origins, "cors", nil, "`origins` of the web pages that may call the client port, or * for any")
	flags.StringSliceVar(&f.hosts, "host-whitelist", nil, "further host `names` by which plain HTTP clients may call, or * for any")
}

func (f *webFlags) Apply(b *httpserve.Browsers) error {
	for _, given := range f.origins {
		origin, ok := parseOrigin(strings.TrimSpace(given))
		if !ok {
			return command.Usagef("--cors has %q, and takes origins such as https://example.com:8443, or *", given)
		}
		b.Origins = append(b.Origins, origin)
	}
	for _, given := range f.hosts {
		host := strings.TrimSuffix(strings.TrimSpace(given), ".")
		if host != "*" && net.ParseIP(host) == nil && (host == "" || strings.ContainsAny(host, "*:/ ")) {
			return command.Usagef("--host-whitelist has %q, and takes whole host names without a scheme or port, or *", given)
		}
		b.Hosts = append(b.Hosts, host)
	}
	return nil
}

// parseOrigin returns text as a browser would put it in an Origin header.
func parseOrigin(text string) (origin string, ok bool) {
	if text == "*" {
		return text, true
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || strings.Contains(u.Host, "*") {
		return "", false
	}
	origin = u.Scheme + "://" + u.Host
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.TrimSuffix(origin, usualPort), strings.EqualFold(origin, strings.TrimSuffix(text, "/"))
}

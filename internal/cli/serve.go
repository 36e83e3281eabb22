package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/build"
)

type serveFlags struct {
	memberFlags
	seatFlags
	configFile string
}

var storeSeat = seatWords{
	noun: "member", dirSuffix: ".synod", port: 2379, token: "etcd-cluster",
	stateUsage: "found a cluster, or wait to be admitted to one", tokenUsage: "tells apart clusters with the same founders",
}

func newServe() *cobra.Command {
	f := &serveFlags{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one member of a cluster",
		Long: `Run one member of a cluster. With no flags it is a cluster of one. Flags that
etcd has keep etcd's meaning. A flag that is not given is taken from a variable
such as SYNOD_DATA_DIR, then from --config-file, then from one such as ETCD_DATA_DIR.
SIGTERM or SIGINT finishes the requests in flight, hands over leadership and exits.`,
		Example: `  synod serve --name n1 --data-dir n1 \
    --listen-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
    --initial-cluster n1=http://127.0.0.1:2380,n2=http://127.0.0.1:2382,n3=http://127.0.0.1:2384`,
		Args: takesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.configFile, configFlag, "", "YAML `file` of settings, in etcd's form")
	f.registerSeat(flags, storeSeat)
	flags.StringVar(&f.listenHTTP, "listen-client-http-urls", "", "further `URLs` to serve clients on, which are not published")
	flags.StringVar(&f.listenMetrics, metricsFlag, "", "`URLs` that serve only metrics and health")
	flags.BoolVar(&f.insecureMetrics, "insecure-metrics", false, "allow that for --listen-metrics-urls alone")
	f.register(cmd, slog.LevelInfo)
	registerEtcdFlags(flags)
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command) error {
	notes, err := gatherSettings(cmd.Flags(), os.Environ())
	if err != nil {
		return err
	}
	cfg, err := f.config(cmd)
	if err != nil {
		return err
	}
	for _, n := range notes {
		cfg.Logger.Warn(n.message, n.attrs...)
	}
	logInertFlags(cmd.Flags(), cfg.Logger)
	err = rejoining(cmd, cfg, f.serve)
	if errors.Is(err, synod.ErrRemoved) {
		// As a failure it would be restarted, and fail again, for ever.
		cfg.Logger.Error("exiting with status 0, as a restart would not help", "cause", err)
		return nil
	}
	if err != nil && f.logs.elsewhere() {
		cfg.Logger.Error("exiting", "cause", err)
	}
	return err
}

func (f *serveFlags) serve(cmd *cobra.Command, cfg synod.Config) (err error) {
	at, err := f.take(&cfg, func(dir string) error { return cmp.Or(checkOwner(dir), f.checkEtcdDefault(dir)) })
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, at.leave()) }()

	life := newLifetime(cmd.Context())
	defer life.cancel(nil)
	tuneHeap(life.ctx)
	m, err := f.startMember(cfg, at.clients, life.fail)
	if err != nil {
		return err
	}
	defer func() {
		m.notify(daemon.SdNotifyStopping)
		err = cmp.Or(err, stopAll(m))
	}()
	cfg.Logger.Info("started", "name", cfg.Name, "version", build.Version(), "engine", cfg.Engine, "dir", cfg.Dir)
	m.serve(at.metrics, m.server.ServeMetrics, life.fail)
	// Whoever starts the members one by one must not be kept waiting for a quorum.
	m.notify(daemon.SdNotifyReady + "\nSTATUS=Waiting for the other members")
	if m.node.Ready(life.ctx) == nil {
		m.notify("STATUS=Serving")
		if err := show(cmd, serving{Name: cfg.Name, Endpoints: cfg.ClientAddrs}); err != nil {
			return err
		}
	}
	return life.wait()
}

// notify tells systemd of a change, if systemd has asked to be told.
func (m *member) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		m.logger.Warn("cannot notify systemd", "cause", err)
	}
}

type serving struct {
	Name      string   `json:"name"`
	Endpoints []string `json:"endpoints"`
}

func (s serving) text() string {
	return fmt.Sprintf("Member %s is ready at %s\n", printable(s.Name), strings.Join(s.Endpoints, ","))
}

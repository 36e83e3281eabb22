package servecmd

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/build"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/host/lifecycle"
	"github.com/synod/synod/internal/kv/server"
)

// etcdDirSuffix ends the name of etcd's default data directory.
const etcdDirSuffix = ".etcd"

type serveFlags struct {
	launch.MemberFlags
	launch.NodeFlags
	configFile string
	asEtcd     bool // the program runs under that name
}

// NewServe returns the command serve.
func NewServe() *cobra.Command {
	f := &serveFlags{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one member of a cluster",
		Long: `Run one member of a cluster. With no flags it is a cluster of one. Flags that
etcd has keep etcd's meaning. A flag that is not given is taken from a variable
such as SYNOD_DATA_DIR, then from --config-file, then from one such as ETCD_DATA_DIR.
SIGTERM or SIGINT finishes the requests in flight, transfers leadership and exits.`,
		Example: `  synod serve --name n1 --data-dir n1 \
    --listen-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380 \
    --initial-cluster n1=http://127.0.0.1:2380,n2=http://127.0.0.1:2382,n3=http://127.0.0.1:2384`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, nil) },
	}
	f.register(cmd, launch.StoreWords)
	return cmd
}

func (f *serveFlags) register(cmd *cobra.Command, words launch.NodeWords) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.configFile, configFlag, "", "YAML `file` of settings, in etcd's form")
	f.RegisterNode(flags, words)
	f.RegisterStore(flags)
	f.Register(cmd, slog.LevelInfo)
	registerEtcdFlags(flags)
}

// run takes what is left of the command line to apply.
func (f *serveFlags) run(cmd *cobra.Command, line []setting) error {
	notes, err := sources{line: line, environ: os.Environ(), asEtcd: f.asEtcd}.gather(cmd.Flags())
	if err != nil {
		return err
	}
	cfg, err := f.Config(cmd)
	if err != nil {
		return err
	}
	for _, n := range notes {
		cfg.Logger.Warn(n.message, n.attrs...)
	}
	logInertFlags(cmd.Flags(), cfg.Logger)
	f.FoundsWithRoot = f.Auth.RootFile.Given()
	err = f.Serve(cmd, cfg, f.checkDir, f.start)
	if errors.Is(err, synod.ErrRemoved) {
		// As a failure it would be restarted, and fail again, for ever.
		cfg.Logger.Error("exiting with status 0, as a restart would not help", "cause", err)
		return nil
	}
	if err != nil && f.Logs.Elsewhere() {
		cfg.Logger.Error("exiting", "cause", err)
	}
	return err
}

// checkDir reports whether the data directory may hold files of others. etcd lets any lie
// there, and a directory that holds the configuration is not one that was named by mistake.
func (f *serveFlags) checkDir(dir string) (shared bool, err error) {
	shared = f.asEtcd || f.configFile != "" && sameFile(filepath.Dir(f.configFile), dir)
	if err := server.CheckOwner(dir, shared); err != nil || f.DataDir != "" {
		return shared, err
	}
	return shared, server.CheckDefault(dir, f.Name+etcdDirSuffix, f.Name+launch.StoreWords.DirSuffix)
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

func (f *serveFlags) start(g *lifecycle.Group, cfg synod.Config, ports launch.Ports) error {
	f.Auth.CertificateNames, f.Auth.NamedMembers, f.Auth.KeepOn = f.NamesUsers(), f.NamesMembers(), f.KeepOn()
	f.HTTPApart = len(ports.HTTP) > 0
	s, err := f.StartMember(g, cfg, ports.Clients)
	if err != nil {
		return err
	}
	cfg.Logger.Info("started", "name", cfg.Name, "version", build.Version(), "engine", cfg.Engine, "dir", cfg.Dir)
	g.Serve(&s.Service, ports.HTTP, s.Etcd.ServeApart)
	g.Serve(&s.Service, ports.Metrics, s.Etcd.ServeMetrics)
	g.NotifySystemd(cfg.Logger)
	if g.Ready() {
		f.Auth.WarnIfOff(s, cfg.Logger)
		cfg.Logger.Info("ready to serve client requests") // the line that etcd's launchers wait for
	}
	return nil
}

package servecmd

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/devcluster"
	"github.com/synod/synod/internal/host/lifecycle"
	"github.com/synod/synod/internal/kv/console"
	"github.com/synod/synod/internal/kv/server"
)

type devFlags struct {
	launch.DevFlags
	uiPort uint16
}

// NewDev returns the command dev.
func NewDev() *cobra.Command {
	f := &devFlags{}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster in one process",
		Long: `Run a whole cluster in one process, on real sockets and files. Member i, from 0,
serves clients on port+2i and its peers on port+2i+1, all on 127.0.0.1. A second
run finds the data of the first, and takes --engine, --nodes and --port from it.
Under pbft the peers talk TLS, with certificates made in the data directory.`,
		Example: "  synod dev --nodes 5 --port 3379 --data-dir five",
		Args:    command.TakesNothing,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.RegisterDev(cmd.Flags(), launch.StoreWords, devcluster.File{Dir: "synod-data", Name: server.LayoutFile})
	cmd.Flags().Uint16Var(&f.uiPort, "ui-port", 0, "`port` of the dashboard that can stop and isolate members (default any free one)")
	f.Register(cmd, slog.LevelWarn)
	return cmd
}

func (f *devFlags) run(cmd *cobra.Command) (err error) {
	cfg, err := f.Config(cmd)
	if err != nil {
		return err
	}
	f.FitEngine(cmd)
	if err := launch.CheckLayout(f.Layout); err != nil {
		return err
	}
	dir, err := host.OpenDir(f.File.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	page, err := netflags.ListenForPage("ui-port", f.uiPort)
	if err != nil {
		return err
	}
	defer host.CloseAll([]net.Listener{page})
	f.Console = netflags.PageURL(page)
	first, err := f.adopt(cmd)
	if err != nil {
		return err
	}
	listeners, err := f.Bind(cmd, dir, first, f.Layout)
	if err != nil {
		return err
	}
	lifecycle.MakePrivate(f.File.Dir, cfg.Logger)
	return lifecycle.Run(cmd.Context(), func(g *lifecycle.Group) error {
		members := console.New(g, f.StartMember, func(addrs ...string) ([]net.Listener, error) { return netflags.Listen("port", addrs...) })
		add := func(_ *lifecycle.Group, cfg synod.Config, ports launch.Ports) error {
			return members.Add(cfg, ports.Clients[0])
		}
		if err := f.StartAll(g, cfg, listeners, add); err != nil || !g.Ready() {
			return err
		}
		members.Serve(page)
		return command.Show(cmd, devStore{f.Cluster(), f.Auth.RootFile.String()})
	})
}

// adopt takes the saved layout, if there is one, unless a flag asks for another.
func (f *devFlags) adopt(cmd *cobra.Command) (first bool, err error) {
	var saved devcluster.Layout
	if first, err := f.File.Load(&saved); first || err != nil {
		return first, err
	} else if launch.CheckLayout(saved) != nil {
		return false, f.File.Damaged()
	}
	saved.Engine = launch.EngineNamed(saved.Engine).Name
	changed := cmd.Flags().Changed
	if changed("engine") && f.Engine != saved.Engine || changed("nodes") && f.Nodes != saved.Nodes || changed("port") && f.Port != saved.Port {
		return false, fmt.Errorf("%q holds a cluster made with --engine %s --nodes %d --port %d; use those, or choose another --data-dir",
			f.File.Dir, saved.Engine, saved.Nodes, saved.Port)
	}
	f.Layout = saved
	return false, nil
}

type devStore struct {
	launch.DevCluster
	rootFile string
}

func (c devStore) Text() string {
	login := ""
	if c.rootFile != "" {
		login = " --user root --password-file " + command.Printable(c.rootFile)
	}
	return fmt.Sprintf(`The cluster is ready, with its data in %s. Ctrl-C stops it.
Endpoints: %s
Dashboard: %s
Try: synod put greeting hello --endpoints %s%s
`, command.Printable(c.DataDir), strings.Join(c.Endpoints, ","), c.Dashboard, c.Endpoints[0], login)
}

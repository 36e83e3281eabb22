package topologycmd

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/mesh/meshhost"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/internal/topology/wiring"
)

type managerFlags struct {
	arity           int
	listen, dataDir string
	silence         time.Duration
	certsDir, name  string
	crl             string
	insecure        bool
	logLevel        slog.Level
}

func newServe() *cobra.Command {
	f := &managerFlags{}
	cmd := &cobra.Command{
		Use:   "serve TOPOLOGY | --tree K",
		Short: "Name and wire the nodes that join",
		Long: `Name the nodes that join, and tell each its neighbours, until interrupted.

Given a topology, the nodes take its names, and start when all have joined. An edge's
label is the name by which its tail knows its head. With --tree they form a tree in the
order of joining, which is mended when one leaves or falls silent. The assignments are
kept in --data-dir, so a restart renames nobody.

` + Help,
		Example: `  synod topology serve ring.dot
  synod topology serve --tree 2 --listen 10.0.0.1:7300 --certs-dir certs`,
		Args: command.Takes(0, 1, "one file or shape"),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.arity, "tree", 0, "grow a tree in which a node has up to `K` children")
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7300", "the `IP:PORT` at which nodes join")
	flags.StringVar(&f.dataDir, "data-dir", "synod-topology", "the `directory` that keeps the assignments")
	flags.DurationVar(&f.silence, "silence", manager.DefaultSilence, "how long a node may go unheard before its place is open to others")
	flags.StringVar(&f.certsDir, "certs-dir", "", "use TLS, with ca.crt, NAME.crt and NAME.key from this `directory`")
	flags.StringVar(&f.name, "cert-name", "manager", "the `NAME` of the manager's certificate")
	flags.StringVar(&f.crl, "peer-crl-file", "", "`file` that lists revoked certificates of nodes")
	flags.BoolVar(&f.insecure, "insecure", false, "allow listening beyond loopback without TLS")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	return cmd
}

func (f *managerFlags) run(cmd *cobra.Command, args []string) error {
	cfg, err := f.config(cmd, args)
	if err != nil {
		return err
	}
	if cfg.Listener, err = f.openListener(); err != nil {
		return err
	}
	server, err := manager.Serve(cmd.Context(), cfg)
	switch {
	case errors.Is(err, wiring.ErrChanged):
		return fmt.Errorf("%q holds the assignments of another topology: %w; go back to that one, "+
			"or start afresh with another --data-dir and restart the nodes", f.dataDir, err)
	case err != nil:
		return command.UnlessInterrupted(cmd.Context(), err)
	}
	if err := command.Show(cmd, managerReport{server.Addr(), cfg.Plan.String()}); err != nil {
		return errors.Join(err, server.Close())
	}
	return server.Wait()
}

func (f *managerFlags) config(cmd *cobra.Command, args []string) (cfg manager.ServerConfig, err error) {
	given := cmd.Flags().Changed
	switch {
	case given("tree") == (len(args) == 1):
		return cfg, command.Usagef("serve takes either a topology or --tree")
	case given("tree") && (f.arity < 1 || f.arity >= wiring.MaxNodes):
		return cfg, command.Usagef("--tree must be from 1 to %d", wiring.MaxNodes-1)
	case f.silence < manager.MinSilence || f.silence > manager.MaxSilence:
		return cfg, command.Usagef("--silence must be from %v to %v", manager.MinSilence, manager.MaxSilence)
	case f.dataDir == "":
		return cfg, command.Usagef("--data-dir is empty")
	case f.certsDir == "" && (given("certs-dir") || given("cert-name") || f.crl != ""):
		return cfg, command.Usagef("TLS needs --certs-dir to name a directory; synod certs makes one")
	}
	cfg = manager.ServerConfig{
		Plan: wiring.Plan{Arity: f.arity}, Dir: f.dataDir, Insecure: f.insecure, Silence: f.silence,
		Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: f.logLevel})),
	}
	if len(args) == 1 {
		g, err := Open(args[0])
		if err != nil {
			return cfg, err
		}
		if cfg.Plan, err = manager.PlanOf(g); err != nil {
			return cfg, fmt.Errorf("%s: %w", args[0], err)
		}
	}
	cfg.TLS, err = ManagerTLS(f.certsDir, f.name, f.crl, cfg.Logger)
	return cfg, err
}

// ManagerTLS returns the identity for either end of a connection to the manager, or nil if dir is "".
func ManagerTLS(dir, name, crl string, logger *slog.Logger) (func() *pki.Identity, error) {
	if dir == "" {
		return nil, nil
	}
	files := pki.FilesIn(dir, name)
	files.CRL = crl
	source, err := pki.ForPeers(files, pki.Policy{})
	if err != nil {
		return nil, err
	}
	source.LogTo(logger)
	return source.Current, nil
}

func (f *managerFlags) openListener() (net.Listener, error) {
	addr, err := meshhost.ParseListen(f.listen)
	switch {
	case err != nil:
		return nil, command.Usagef("--listen %q %v", f.listen, err)
	case !addr.Addr().IsLoopback() && f.certsDir == "" && !f.insecure:
		return nil, command.Usagef("%s is beyond loopback, and %v; give --certs-dir, or --insecure", f.listen, manager.ErrExposed)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(addr))
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}

type managerReport struct {
	Address  string `json:"address"`
	Topology string `json:"topology"`
}

func (r managerReport) Text() string {
	return fmt.Sprintf("Managing %s. Nodes join at %s\n", r.Topology, r.Address)
}

package servecmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/host"
)

const (
	maxDevNodes = 15
	layoutDraft = launch.LayoutFile + ".tmp"
	devCertsDir = "certs"
)

// A Layout is what a dev cluster's first run fixes. Members remember their
// founders' names and addresses, so later runs have to use the same.
type Layout struct {
	Nodes  int    `json:"nodes"`
	Port   int    `json:"port"`
	Engine string `json:"engine"`
}

// DevFlags describe a whole cluster in one process.
type DevFlags struct {
	launch.MemberFlags
	Layout
	DataDir string
	uiPort  uint16
}

// NewDev returns the command dev.
func NewDev() *cobra.Command {
	f := &DevFlags{}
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
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.Nodes, "nodes", 3, "number of members; 4 for pbft")
	flags.IntVar(&f.Port, "port", 2379, "first member's client port")
	flags.StringVar(&f.DataDir, "data-dir", "synod-data", "`directory` for the members' data")
	flags.Uint16Var(&f.uiPort, "ui-port", 0, "`port` of the dashboard that can stop and isolate members (default any free one)")
	f.Register(cmd, slog.LevelWarn)
	return cmd
}

func (f *DevFlags) run(cmd *cobra.Command) (err error) {
	cfg, err := f.Config(cmd)
	if err != nil {
		return err
	}
	f.Engine = cfg.Engine
	if !cmd.Flags().Changed("nodes") {
		f.Nodes = max(f.Nodes, launch.EngineNamed(f.Engine).MinVoters)
	}
	if err := f.Check(); err != nil {
		return err
	}
	dir, err := host.OpenDir(f.DataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	page, err := netflags.ListenForPage("ui-port", f.uiPort)
	if err != nil {
		return err
	}
	defer netflags.CloseAll([]net.Listener{page})
	f.Console = netflags.PageURL(page)
	listeners, err := f.bind(cmd, dir)
	if err != nil {
		return err
	}
	launch.MakePrivate(f.DataDir, cfg.Logger)

	life := command.NewLifetime(cmd.Context())
	defer life.Cancel(nil)
	launch.TuneHeap(life.Ctx)
	members := &devMembers{flags: &f.MemberFlags, fail: life.Fail}
	defer func() {
		f.Logs.Hush() // or each member would warn of those that stop before it
		err = cmp.Or(err, launch.StopAll(members.running()...))
	}()
	if err := f.start(cfg, listeners, members); err != nil {
		return err
	}
	for _, m := range members.running() {
		if m.Node.Ready(life.Ctx) != nil {
			return life.Wait()
		}
	}
	defer members.serveConsole(life.Ctx, page)()
	if err := command.Show(cmd, f.Cluster()); err != nil {
		return err
	}
	return life.Wait()
}

// Check returns an error unless a cluster can be laid out so.
func (l Layout) Check() error {
	kind, err := engines.Find(l.Engine)
	if err != nil {
		return err
	}
	if l.Nodes < kind.MinVoters || l.Nodes > maxDevNodes {
		return command.Usagef("--nodes is %d, and must be from %d to %d for %s", l.Nodes, kind.MinVoters, maxDevNodes, kind.Name)
	}
	if highest := math.MaxUint16 + 1 - 2*l.Nodes; l.Port < 1 || l.Port > highest {
		return command.Usagef("--port is %d, and must be from 1 to %d for %d members", l.Port, highest, l.Nodes)
	}
	return nil
}

// Addrs returns each member's client address followed by its peer address.
func (l Layout) Addrs() []string {
	addrs := make([]string, 2*l.Nodes)
	for i := range addrs {
		addrs[i] = fmt.Sprintf("127.0.0.1:%d", l.Port+i)
	}
	return addrs
}

// bind settles the layout and opens its ports. A new layout is saved only after
// that, so a first run that finds its port taken does not fix the port.
func (f *DevFlags) bind(cmd *cobra.Command, dir *host.Dir) ([]net.Listener, error) {
	saved, err := os.ReadFile(filepath.Join(f.DataDir, launch.LayoutFile))
	first := errors.Is(err, fs.ErrNotExist)
	if first {
		err = f.checkEmpty(dir)
	} else if err == nil {
		err = f.adopt(cmd, saved)
	}
	if err != nil {
		return nil, err
	}
	listeners, err := netflags.Listen("port", f.Addrs()...)
	if err == nil && first {
		if err = f.save(dir); err != nil {
			netflags.CloseAll(listeners)
		}
	}
	return listeners, err
}

func (f *DevFlags) checkEmpty(dir *host.Dir) error {
	names, err := dir.List()
	if slices.ContainsFunc(names, func(name string) bool { return name != layoutDraft }) {
		return fmt.Errorf("%q holds files that synod dev did not make; choose another --data-dir", f.DataDir)
	}
	return err
}

// adopt takes the saved layout, unless a flag asks for another.
func (f *DevFlags) adopt(cmd *cobra.Command, encoded []byte) error {
	var saved Layout
	if json.Unmarshal(encoded, &saved) != nil || saved.Check() != nil {
		return fmt.Errorf("%q is damaged; restore it, or choose another --data-dir", filepath.Join(f.DataDir, launch.LayoutFile))
	}
	saved.Engine = launch.EngineNamed(saved.Engine).Name
	changed := cmd.Flags().Changed
	if changed("engine") && f.Engine != saved.Engine || changed("nodes") && f.Nodes != saved.Nodes || changed("port") && f.Port != saved.Port {
		return fmt.Errorf("%q holds a cluster made with --engine %s --nodes %d --port %d; use those, or choose another --data-dir",
			f.DataDir, saved.Engine, saved.Nodes, saved.Port)
	}
	f.Layout = saved
	return nil
}

func (l Layout) save(dir *host.Dir) error { return SaveJSON(dir, layoutDraft, launch.LayoutFile, l) }

// SaveJSON writes a draft, and renames it once it is on disk.
func SaveJSON(dir *host.Dir, draft, name string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	file, err := dir.Create(draft)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(append(encoded, '\n'), 0)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := dir.Rename(draft, name); err != nil {
		return err
	}
	return dir.SyncDir()
}

// start leaves the members that it started running, even if it fails.
func (f *DevFlags) start(shared synod.Config, listeners []net.Listener, members *devMembers) error {
	addrs := f.Addrs()
	for i := range f.Nodes {
		shared.Peers = append(shared.Peers, synod.Peer{Name: fmt.Sprintf("n%d", i), Addr: addrs[2*i+1]})
	}
	shared.Engine, shared.Writers = f.Engine, f.Writers()
	certs, err := f.Certify(shared.Peers)
	if err != nil {
		netflags.CloseAll(listeners)
		return err
	}
	for i, peer := range shared.Peers {
		cfg := shared
		cfg.Name, cfg.Dir = peer.Name, filepath.Join(f.DataDir, peer.Name)
		cfg.TLS = certs[peer.Name]
		cfg.Logger = shared.Logger.With("member", peer.Name)
		cfg.ClientAddrs = []string{netflags.Place{Addr: addrs[2*i]}.URL()}
		if err := members.add(cfg, listeners[2*i], listeners[2*i+1]); err != nil {
			netflags.CloseAll(listeners[2*i+2:])
			return err
		}
	}
	return nil
}

// Writers lets all write, as one process has no traitor.
func (f *DevFlags) Writers() []string {
	if launch.EngineNamed(f.Engine).Byzantine {
		return []string{synod.AllWriters}
	}
	return nil
}

// Certify returns each member's certificate, made if need be, if the engine
// needs them.
func (f *DevFlags) Certify(peers []synod.Peer) (map[string]*synod.TLS, error) {
	if !launch.EngineNamed(f.Engine).Byzantine {
		return nil, nil
	}
	dir := filepath.Join(f.DataDir, devCertsDir)
	var holders []pki.Holder
	for _, p := range peers {
		holders = append(holders, pki.Holder{Name: p.Name, Hosts: []string{"127.0.0.1"}})
	}
	_, err := pki.Make(dir, holders, time.Now())
	certs := map[string]*synod.TLS{}
	for i := 0; err == nil && i < len(peers); i++ {
		certs[peers[i].Name], err = synod.LoadTLS(dir, peers[i].Name)
	}
	return certs, err
}

// DevCluster is what a cluster in one process prints once it is ready.
type DevCluster struct {
	Endpoints []string `json:"endpoints"`
	Dashboard string   `json:"dashboard"`
	DataDir   string   `json:"data_dir"`
}

// Cluster describes the cluster that has been started.
func (f *DevFlags) Cluster() DevCluster {
	c := DevCluster{Dashboard: f.Console, DataDir: f.DataDir}
	for pair := range slices.Chunk(f.Addrs(), 2) {
		c.Endpoints = append(c.Endpoints, pair[0])
	}
	return c
}

// Text implements [command.Result].
func (c DevCluster) Text() string {
	return fmt.Sprintf(`The cluster is ready, with its data in %s. Ctrl-C stops it.
Endpoints: %s
Dashboard: %s
Try: synod put greeting hello --endpoints %s
`, command.Printable(c.DataDir), strings.Join(c.Endpoints, ","), c.Dashboard, c.Endpoints[0])
}

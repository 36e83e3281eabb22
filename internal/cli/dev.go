package cli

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
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/host"
)

const (
	maxDevNodes = 15
	layoutDraft = layoutFile + ".tmp"
	devCertsDir = "certs"
)

// A layout is what a dev cluster's first run fixes. Members remember their
// founders' names and addresses, so later runs have to use the same.
type layout struct {
	Nodes  int    `json:"nodes"`
	Port   int    `json:"port"`
	Engine string `json:"engine"`
}

type devFlags struct {
	memberFlags
	layout
	dataDir string
	uiPort  uint16
}

func newDev() *cobra.Command {
	f := &devFlags{}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a whole cluster in one process",
		Long: `Run a whole cluster in one process, on real sockets and files. Member i, from 0,
serves clients on port+2i and its peers on port+2i+1, all on 127.0.0.1. A second
run finds the data of the first, and takes --engine, --nodes and --port from it.
Under pbft the peers talk TLS, with certificates made in the data directory.`,
		Example: "  synod dev --nodes 5 --port 3379 --data-dir five",
		Args:    takesNothing,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.Nodes, "nodes", 3, "number of members; 4 for pbft")
	flags.IntVar(&f.Port, "port", 2379, "first member's client port")
	flags.StringVar(&f.dataDir, "data-dir", "synod-data", "`directory` for the members' data")
	flags.Uint16Var(&f.uiPort, "ui-port", 0, "`port` of the dashboard that can stop and isolate members (default any free one)")
	f.register(cmd, slog.LevelWarn)
	return cmd
}

func (f *devFlags) run(cmd *cobra.Command) (err error) {
	cfg, err := f.config(cmd)
	if err != nil {
		return err
	}
	f.Engine = cfg.Engine
	if !cmd.Flags().Changed("nodes") {
		f.Nodes = max(f.Nodes, engineNamed(f.Engine).MinVoters)
	}
	if err := f.check(); err != nil {
		return err
	}
	dir, err := host.OpenDir(f.dataDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.Close()) }()
	page, err := listenForPage("ui-port", f.uiPort)
	if err != nil {
		return err
	}
	defer closeAll([]net.Listener{page})
	f.console = pageURL(page)
	listeners, err := f.bind(cmd, dir)
	if err != nil {
		return err
	}
	makePrivate(f.dataDir, cfg.Logger)

	life := newLifetime(cmd.Context())
	defer life.cancel(nil)
	tuneHeap(life.ctx)
	members := &devMembers{flags: &f.memberFlags, fail: life.fail}
	defer func() {
		f.logs.hush() // or each member would warn of those that stop before it
		err = cmp.Or(err, stopAll(members.running()...))
	}()
	if err := f.start(cfg, listeners, members); err != nil {
		return err
	}
	for _, m := range members.running() {
		if m.node.Ready(life.ctx) != nil {
			return life.wait()
		}
	}
	defer members.serveConsole(life.ctx, page)()
	if err := show(cmd, f.cluster()); err != nil {
		return err
	}
	return life.wait()
}

func (l layout) check() error {
	kind, err := engines.Find(l.Engine)
	if err != nil {
		return err
	}
	if l.Nodes < kind.MinVoters || l.Nodes > maxDevNodes {
		return usagef("--nodes is %d, and must be from %d to %d for %s", l.Nodes, kind.MinVoters, maxDevNodes, kind.Name)
	}
	if highest := math.MaxUint16 + 1 - 2*l.Nodes; l.Port < 1 || l.Port > highest {
		return usagef("--port is %d, and must be from 1 to %d for %d members", l.Port, highest, l.Nodes)
	}
	return nil
}

// addrs returns each member's client address followed by its peer address.
func (l layout) addrs() []string {
	addrs := make([]string, 2*l.Nodes)
	for i := range addrs {
		addrs[i] = fmt.Sprintf("127.0.0.1:%d", l.Port+i)
	}
	return addrs
}

// bind settles the layout and opens its ports. A new layout is saved only after
// that, so a first run that finds its port taken does not fix the port.
func (f *devFlags) bind(cmd *cobra.Command, dir *host.Dir) ([]net.Listener, error) {
	saved, err := os.ReadFile(filepath.Join(f.dataDir, layoutFile))
	first := errors.Is(err, fs.ErrNotExist)
	if first {
		err = f.checkEmpty(dir)
	} else if err == nil {
		err = f.adopt(cmd, saved)
	}
	if err != nil {
		return nil, err
	}
	listeners, err := listen("port", f.addrs()...)
	if err == nil && first {
		if err = f.save(dir); err != nil {
			closeAll(listeners)
		}
	}
	return listeners, err
}

func (f *devFlags) checkEmpty(dir *host.Dir) error {
	names, err := dir.List()
	if slices.ContainsFunc(names, func(name string) bool { return name != layoutDraft }) {
		return fmt.Errorf("%q holds files that synod dev did not make; choose another --data-dir", f.dataDir)
	}
	return err
}

// adopt takes the saved layout, unless a flag asks for another.
func (f *devFlags) adopt(cmd *cobra.Command, encoded []byte) error {
	var saved layout
	if json.Unmarshal(encoded, &saved) != nil || saved.check() != nil {
		return fmt.Errorf("%q is damaged; restore it, or choose another --data-dir", filepath.Join(f.dataDir, layoutFile))
	}
	saved.Engine = engineNamed(saved.Engine).Name
	changed := cmd.Flags().Changed
	if changed("engine") && f.Engine != saved.Engine || changed("nodes") && f.Nodes != saved.Nodes || changed("port") && f.Port != saved.Port {
		return fmt.Errorf("%q holds a cluster made with --engine %s --nodes %d --port %d; use those, or choose another --data-dir",
			f.dataDir, saved.Engine, saved.Nodes, saved.Port)
	}
	f.layout = saved
	return nil
}

func (l layout) save(dir *host.Dir) error { return saveJSON(dir, layoutDraft, layoutFile, l) }

// saveJSON writes a draft, and renames it once it is on disk.
func saveJSON(dir *host.Dir, draft, name string, value any) error {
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
func (f *devFlags) start(shared synod.Config, listeners []net.Listener, members *devMembers) error {
	addrs := f.addrs()
	for i := range f.Nodes {
		shared.Peers = append(shared.Peers, synod.Peer{Name: fmt.Sprintf("n%d", i), Addr: addrs[2*i+1]})
	}
	shared.Engine, shared.Writers = f.Engine, f.writers()
	certs, err := f.certify(shared.Peers)
	if err != nil {
		closeAll(listeners)
		return err
	}
	for i, peer := range shared.Peers {
		cfg := shared
		cfg.Name, cfg.Dir = peer.Name, filepath.Join(f.dataDir, peer.Name)
		cfg.TLS = certs[peer.Name]
		cfg.Logger = shared.Logger.With("member", peer.Name)
		cfg.ClientAddrs = []string{place{addr: addrs[2*i]}.url()}
		if err := members.add(cfg, listeners[2*i], listeners[2*i+1]); err != nil {
			closeAll(listeners[2*i+2:])
			return err
		}
	}
	return nil
}

// writers lets all write, as one process has no traitor.
func (f *devFlags) writers() []string {
	if engineNamed(f.Engine).Byzantine {
		return []string{synod.AllWriters}
	}
	return nil
}

// certify returns each member's certificate, made if need be, if the engine
// needs them.
func (f *devFlags) certify(peers []synod.Peer) (map[string]*synod.TLS, error) {
	if !engineNamed(f.Engine).Byzantine {
		return nil, nil
	}
	dir := filepath.Join(f.dataDir, devCertsDir)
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

type devCluster struct {
	Endpoints []string `json:"endpoints"`
	Dashboard string   `json:"dashboard"`
	DataDir   string   `json:"data_dir"`
}

func (f *devFlags) cluster() devCluster {
	c := devCluster{Dashboard: f.console, DataDir: f.dataDir}
	for pair := range slices.Chunk(f.addrs(), 2) {
		c.Endpoints = append(c.Endpoints, pair[0])
	}
	return c
}

func (c devCluster) text() string {
	return fmt.Sprintf(`The cluster is ready, with its data in %s. Ctrl-C stops it.
Endpoints: %s
Dashboard: %s
Try: synod put greeting hello --endpoints %s
`, printable(c.DataDir), strings.Join(c.Endpoints, ","), c.Dashboard, c.Endpoints[0])
}

//go:build linux

package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/pki"
)

// How much of each member's log a report of failure shows.
const (
	logTailLines = 25
	crashLines   = 100
)

// Config describes a cluster.
type Config struct {
	System  System
	Size    int
	Engine  string // Synod's; by default it chooses
	Dir     string // an existing directory for the logs
	DataDir string // where the members' data directories go; default Dir
	// Flags go to every member, with "{name}" replaced by the member's name.
	Flags []string
	Env   []string // added to this program's environment
	// Proxied puts a Network between the members, which must be Synod's.
	Proxied bool
	// Delay makes each byte between members of any system so late. No link can then be cut.
	Delay time.Duration
	// PeerTLS has the members, which must be Synod's, talk TLS to each other.
	// The engine pbft implies it.
	PeerTLS bool
}

func (cfg Config) certsDir() string { return filepath.Join(cfg.Dir, "certs") }

func (cfg Config) peerURL(addr string) string {
	if cfg.PeerTLS {
		return "https://" + addr
	}
	return "http://" + addr
}

// certify makes a member's certificate. Without PeerTLS it returns nil.
func (cfg Config) certify(name string) (*pki.Identity, error) {
	if !cfg.PeerTLS {
		return nil, nil
	}
	if _, err := pki.Make(cfg.certsDir(), []pki.Holder{{Name: name, Hosts: []string{loopbackHost}}}, time.Now()); err != nil {
		return nil, err
	}
	return pki.Load(cfg.certsDir(), name)
}

// A Cluster is a set of members that were bootstrapped together.
type Cluster struct {
	Members []*Member
	Network *Network // nil unless the cluster is proxied or delayed

	cfg Config
}

// Start bootstraps a cluster and waits until every member serves.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	cfg.PeerTLS = cfg.PeerTLS || cfg.Engine == "pbft"
	c := &Cluster{cfg: cfg}
	if cfg.Proxied || cfg.Delay > 0 {
		c.Network = newNetwork(cfg.Delay)
	}
	if err := c.bootstrap(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("starting %s: %w\n%s", cfg.System.Name, err, c.LogTails())
	}
	return c, nil
}

func (c *Cluster) bootstrap(ctx context.Context) error {
	var names []string
	for i := range c.cfg.Size {
		names = append(names, fmt.Sprintf("n%d", i+1))
		if _, err := c.add(names[i]); err != nil {
			return err
		}
	}
	for _, m := range c.Members {
		m.command = append(m.command, "--initial-cluster", c.initialCluster())
		if c.cfg.Engine == "pbft" && !c.cfg.System.openWriters {
			m.command = append(m.command, "--writers", strings.Join(names, ","))
		}
	}
	return c.Restart(ctx)
}

func (c *Cluster) initialCluster() string {
	return strings.Join(lists.Map(c.Members, func(m *Member) string { return m.Name + "=" + c.PeerURL(m) }), ",")
}

// add puts a member that has not been started in Members.
func (c *Cluster) add(name string) (*Member, error) {
	cfg := c.cfg
	port, err := FreePorts(3)
	if err != nil {
		return nil, err
	}
	m := &Member{
		Name:     name,
		Dir:      filepath.Join(cmp.Or(cfg.DataDir, cfg.Dir), name),
		Endpoint: Loopback(port),
		peerAddr: Loopback(port + 1),
		env:      cfg.Env,
		probe:    cfg.System.probe,
		logPath:  filepath.Join(cfg.Dir, name+".log"),
	}
	identity, err := cfg.certify(name)
	if err != nil {
		return nil, err
	}
	listening := m.peerAddr
	if c.Network != nil {
		listening = Loopback(port + 2)
		if err := c.Network.proxy(m.peerAddr, listening, identity); err != nil {
			return nil, err
		}
	}
	m.command = slices.Concat([]string{cfg.System.Binary}, cfg.System.Args, []string{
		"--name", name, "--data-dir", m.Dir,
		"--listen-client-urls", "http://" + m.Endpoint, "--advertise-client-urls", "http://" + m.Endpoint,
		"--listen-peer-urls", cfg.peerURL(listening), "--initial-advertise-peer-urls", cfg.peerURL(m.peerAddr),
	})
	if cfg.PeerTLS {
		m.command = append(m.command, "--certs-dir", cfg.certsDir())
	}
	if cfg.Engine != "" {
		m.command = append(m.command, "--engine", cfg.Engine)
	}
	for _, flag := range cfg.Flags {
		m.command = append(m.command, strings.ReplaceAll(flag, "{name}", name))
	}
	if m.Conn, err = Dial(m.Endpoint); err == nil {
		c.Members = append(c.Members, m)
	}
	return m, err
}

// Join starts a member that waits to be added to the cluster, and puts it in Members.
func (c *Cluster) Join(name string) (*Member, error) {
	m, err := c.add(name)
	if err != nil {
		return nil, err
	}
	m.command = append(m.command, "--initial-cluster-state", "existing", "--initial-cluster", c.initialCluster())
	return m, m.Start()
}

// PeerURL returns where the other members find m.
func (c *Cluster) PeerURL(m *Member) string { return c.cfg.peerURL(m.peerAddr) }

// Restart starts the members that are down and waits until all serve.
func (c *Cluster) Restart(ctx context.Context) error {
	for _, m := range c.Members {
		if m.Process == nil || !m.Running() {
			if err := m.Start(); err != nil {
				return err
			}
		}
	}
	for _, m := range c.Members {
		if err := m.Ready(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Leader waits until a running member says that it leads. If several do, it
// picks the one with the highest term.
func (c *Cluster) Leader(ctx context.Context) (leader *Member, err error) {
	err = poll(ctx, func(ctx context.Context) (bool, error) {
		var term uint64
		for _, m := range c.Members {
			if !m.Running() {
				continue
			}
			s, err := m.Status(ctx)
			if err == nil && s.Leader == s.Header.MemberId && s.RaftTerm >= term {
				leader, term = m, s.RaftTerm
			}
		}
		if leader == nil {
			return false, errors.New("no member leads")
		}
		return true, nil
	})
	return leader, err
}

// Others returns every member but m.
func (c *Cluster) Others(m *Member) []*Member {
	return lists.Filter(c.Members, func(o *Member) bool { return o != m })
}

// Endpoints returns the members' client addresses.
func (c *Cluster) Endpoints() []string {
	return lists.Map(c.Members, func(m *Member) string { return m.Endpoint })
}

// KillAll kills every member at once.
func (c *Cluster) KillAll() {
	started := lists.Filter(c.Members, func(m *Member) bool { return m.Process != nil })
	Kill(lists.Map(started, func(m *Member) *Process { return m.Process })...)
}

// Close kills the members and closes their connections. Their files stay.
func (c *Cluster) Close() {
	c.KillAll()
	for _, m := range c.Members {
		_ = m.Conn.Close() // fails only if it is closed already
	}
	if c.Network != nil {
		c.Network.close()
	}
}

// Crashes returns an error if a member has ever panicked or reported a data race.
// Restart would otherwise hide that.
func (c *Cluster) Crashes() (all error) {
	for _, m := range c.Members {
		log, err := m.Log()
		lines := strings.Split(log, "\n")
		if i := slices.IndexFunc(lines, isCrash); i >= 0 {
			err = fmt.Errorf("%s logged %q", m.Name, lines[i])
		}
		all = errors.Join(all, err)
	}
	return all
}

// LogTails returns the end of each member's log, for a report of failure.
func (c *Cluster) LogTails() string {
	var b strings.Builder
	for _, m := range c.Members {
		log, err := m.Log()
		if err != nil {
			log = err.Error() + "\n"
		}
		lines := slices.Collect(strings.Lines(log))
		first, count := max(0, len(lines)-logTailLines), logTailLines
		// The cause of a crash is at the top of its stack trace.
		if i := slices.IndexFunc(lines, isCrash); i >= 0 {
			first, count = i, crashLines
		}
		fmt.Fprintf(&b, "--- log of %s\n%s", m.Name, strings.Join(lines[first:min(len(lines), first+count)], ""))
	}
	return b.String()
}

func isCrash(line string) bool {
	return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") ||
		strings.HasPrefix(line, "WARNING: DATA RACE")
}

// Package devcluster lays out a whole cluster in one process, for a store or a ledger:
// its ports on loopback, its directories and certificates, and the file that keeps
// what its first run has fixed.
//
//rules:class free
package devcluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/host"
)

// A Layout is what a dev cluster's first run fixes. Members remember their
// founders' names and addresses, so later runs have to use the same.
type Layout struct {
	Nodes  int    `json:"nodes"`
	Port   int    `json:"port"`
	Engine string `json:"engine"`
}

// Addrs returns each member's client address followed by its peer address.
func (l Layout) Addrs() []string {
	addrs := make([]string, 2*l.Nodes)
	for i := range addrs {
		addrs[i] = fmt.Sprintf("127.0.0.1:%d", l.Port+i)
	}
	return addrs
}

// Peers returns the members.
func (l Layout) Peers() (peers []synod.Peer) {
	for pair := range slices.Chunk(l.Addrs(), 2) {
		peers = append(peers, synod.Peer{Name: fmt.Sprint("n", len(peers)), Addr: pair[1]})
	}
	return peers
}

// Start completes shared for each member, with a directory under dir, and calls start until that
// fails. The listeners are those of Addrs. It closes the ones that start has not been given.
func (l Layout) Start(dir string, shared synod.Config, listeners []net.Listener, start func(cfg synod.Config, client net.Listener) error) (err error) {
	defer func() { host.CloseAll(listeners) }()
	shared.Engine, shared.Peers = l.Engine, l.Peers()
	certs := make([]*synod.TLS, l.Nodes)
	if kind, _ := engines.Find(l.Engine); kind.Byzantine {
		shared.Writers = []string{synod.AllWriters} // as one process has no traitor
		certs, err = certify(filepath.Join(dir, "certs"), shared.Peers)
	}
	for i := 0; err == nil && i < l.Nodes; i++ {
		cfg, client := shared, listeners[0]
		cfg.Name, cfg.Dir, cfg.TLS = cfg.Peers[i].Name, filepath.Join(dir, cfg.Peers[i].Name), certs[i]
		cfg.Listeners, listeners = listeners[1:2:2], listeners[2:]
		err = start(cfg, client)
	}
	return err
}

// certify returns each member's certificate, made if need be.
func certify(dir string, peers []synod.Peer) ([]*synod.TLS, error) {
	holders := lists.Map(peers, func(p synod.Peer) pki.Holder { return pki.Holder{Name: p.Name, Hosts: []string{"127.0.0.1"}} })
	_, err := pki.Make(dir, holders, time.Now())
	certs := make([]*synod.TLS, len(peers))
	for i := 0; err == nil && i < len(peers); i++ {
		certs[i], err = synod.LoadTLS(dir, peers[i].Name)
	}
	return certs, err
}

// A File keeps, as JSON in a cluster's directory, what the first run has fixed.
type File struct{ Dir, Name string }

func (f File) path() string { return filepath.Join(f.Dir, f.Name) }

// Load reads the file into fixed, or reports that this is the first run.
func (f File) Load(fixed any) (first bool, err error) {
	encoded, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err == nil && json.Unmarshal(encoded, fixed) != nil {
		err = f.Damaged()
	}
	return false, err
}

// Damaged returns the error for a file that makes no sense.
func (f File) Damaged() error {
	return fmt.Errorf("%q is damaged; restore it, or choose another --data-dir", f.path())
}

// Save makes the file, whole or not at all.
func (f File) Save(fixed any) error {
	return host.WriteWhole(f.path(), func(w io.Writer) error { return json.NewEncoder(w).Encode(fixed) }, nil)
}

// IsDraft reports whether a name is what a Save that was cut short has left, in any release.
func (f File) IsDraft(name string) bool {
	matches, _ := filepath.Match(f.Name+".*.part", name) // the pattern is well formed
	return matches || name == f.Name+".tmp"
}

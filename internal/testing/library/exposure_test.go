package library

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
)

// outward is a listener on loopback that claims to be on every interface.
type outward struct{ net.Listener }

func (outward) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 7001} }

func listenOutward(t *testing.T) []net.Listener {
	l := testkit.Listen(t)
	return []net.Listener{outward{l}}
}

// Each directory lies under a file, so a node that passed the check still could not start.
func TestStartRefusesTheClearBeyondLoopback(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for what, expose := range map[string]func(*synod.Config){
		"its own address": func(c *synod.Config) { c.Peers[0].Addr = "192.0.2.1:7001" },
		"every interface": func(c *synod.Config) { c.Peers[0].Addr = ":7001" },
		"a listener":      func(c *synod.Config) { c.Listeners = listenOutward(t) },
		"a peer":          func(c *synod.Config) { c.Peers = append(c.Peers, synod.Peer{Name: "b", Addr: "b.invalid:7001"}) },
	} {
		for _, insecure := range []bool{false, true} {
			cfg := synod.Config{Name: "a", Dir: filepath.Join(file, "a"), Peers: []synod.Peer{{Name: "a", Addr: "127.0.0.1:0"}}, Insecure: insecure}
			expose(&cfg)
			if _, err := synod.Start(cfg, new(tape)); err == nil || errors.Is(err, synod.ErrExposed) == insecure {
				t.Errorf("%s, with Insecure %v: %v", what, insecure, err)
			}
		}
	}
}

func TestAChangeOfMembersStaysOnLoopback(t *testing.T) {
	m := newCluster(t, "a").start()[0]
	m.stop() // so that a change which passed the check could not be made
	err := m.ChangeMembers(m.ctx, synod.Change{Learners: []synod.Peer{{Name: "b", Addr: "192.0.2.1:7001"}}})
	if !errors.Is(err, synod.ErrExposed) || !errors.Is(err, synod.ErrInvalidChange) || !errors.Is(err, synod.ErrNotApplied) {
		t.Errorf("got %v", err)
	}
}

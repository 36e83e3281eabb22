package library

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
)

// A memory is a network of pipes. It takes over the addresses of members, whose ports then lead nowhere.
type memory struct{ ports sync.Map }

type memoryListener struct {
	lease
	conns chan net.Conn
}

func (l memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ended.Done():
		return nil, net.ErrClosed
	}
}

func (n *memory) start(c ...*member) {
	for _, m := range c {
		l := memoryListener{m.port.lease(), make(chan net.Conn)}
		n.ports.Store(m.peer().Addr, l)
		m.cfg.Listeners, m.cfg.Dial, m.tape = []net.Listener{l}, n.dial, new(tape)
		node, err := synod.Start(m.cfg, m.tape)
		must(m.t, err)
		m.Node = node
	}
}

func (n *memory) dial(ctx context.Context, addr string) (net.Conn, error) {
	found, ok := n.ports.Load(addr)
	if !ok {
		return nil, fmt.Errorf("nobody is at %s", addr)
	}
	l := found.(memoryListener)
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.ended.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestEveryEngineRunsOnANetworkInMemory(t *testing.T) {
	for _, kind := range engines.All {
		for _, secure := range []bool{false, true} {
			if kind.Byzantine && !secure {
				continue
			}
			t.Run(fmt.Sprintf("%s/tls=%t", kind.Name, secure), func(t *testing.T) {
				t.Parallel()
				all := newCluster(t, "abcdefg"[:max(3, kind.MinVoters)]+"z")
				if secure {
					all.withTLS()
				}
				c, z := all[:len(all)-1], all[len(all)-1]
				for _, m := range c {
					m.cfg.Engine, m.cfg.Peers, m.cfg.SnapshotAfter = kind.Name, c.peers(), 32<<10
					if kind.Byzantine {
						m.cfg.Writers = []string{synod.AllWriters}
					}
				}
				var network memory
				network.start(c...)
				text := c.outrun()

				z.cfg.Engine, z.cfg.Join, z.cfg.Observer = kind.Name, true, kind.Byzantine
				if network.start(z); !kind.Byzantine {
					c[0].change(synod.Change{Learners: []synod.Peer{z.peer()}})
				}
				equal(t, z.read(), text)

				c[0].kill()
				z.propose(string(slices.Repeat([]byte("y"), 1<<20)))
				network.start(c[0])
				equal(t, c[0].read(), text+"y")
			})
		}
	}
}

func TestADialerDoesNotWaiveTheRuleOnExposure(t *testing.T) {
	cfg := synod.Config{Name: "a", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "a", Addr: "127.0.0.1:0"}, {Name: "b", Addr: "b.invalid:1"}}}
	dialled := make(chan string, 1)
	cfg.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
		select {
		case dialled <- addr:
		default:
		}
		<-ctx.Done()
		return nil, errors.New("no way through")
	}
	_, err := synod.Start(cfg, new(tape))
	matches(t, err, synod.ErrExposed)

	cfg.Insecure = true
	node, err := synod.Start(cfg, new(tape))
	must(t, err)
	equal(t, <-dialled, "b.invalid:1")
	must(t, node.Shutdown(t.Context()))
}

// Package console is what the dashboard of synod dev does to the members in its process:
// it stops, starts and isolates them, and runs a client that gives them traffic.
//
//rules:class free
package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/host/lifecycle"
	"github.com/synod/synod/internal/kv/server"
	"github.com/synod/synod/internal/web"
)

// A StartFunc runs a member in a group. It takes over the listeners, even if it fails.
type StartFunc func(g *lifecycle.Group, cfg synod.Config, clients []net.Listener) (*server.Server, error)

// Members are those that the console acts on.
type Members struct {
	group       *lifecycle.Group
	startMember StartFunc
	listen      func(addrs ...string) ([]net.Listener, error)
	board       *switchboard

	// acting is held throughout a slow change, so that mu never is.
	acting sync.Mutex
	closed bool

	mu   sync.Mutex
	all  []*local
	load *load // nil unless it runs
}

type local struct {
	cfg          synod.Config
	client, peer string         // addresses
	member       *server.Server // nil while stopped
}

// New returns no members yet. listen opens a stopped member's ports again.
func New(g *lifecycle.Group, start StartFunc, listen func(addrs ...string) ([]net.Listener, error)) *Members {
	board := &switchboard{isolated: map[string]chan struct{}{}, calls: map[*peerCall]bool{}}
	return &Members{group: g, startMember: start, listen: listen, board: board}
}

// Add starts a member for the first time, before Serve. It takes over the listeners, even if it fails.
func (c *Members) Add(cfg synod.Config, client net.Listener) error {
	cfg.ClientAddrs = []string{"http://" + client.Addr().String()}
	l := &local{cfg: cfg, client: client.Addr().String(), peer: cfg.Listeners[0].Addr().String()}
	c.all = append(c.all, l)
	return c.start(l, client, cfg.Listeners[0])
}

func (c *Members) start(l *local, client, peer net.Listener) error {
	cfg := l.cfg
	cfg.Listeners = []net.Listener{host.Line{Listener: peer, Dial: c.board.dialFrom(l.peer)}}
	m, err := c.startMember(c.group, cfg, []net.Listener{client})
	c.set(l, m)
	return err
}

func (c *Members) set(l *local, m *server.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l.member = m
}

// Serve serves the dashboard in the background. It changes nothing more once the group begins to stop.
func (c *Members) Serve(listener net.Listener) {
	ctx, cancel := context.WithCancel(c.group.Ctx)
	console := web.NewConsole(c)
	var serving sync.WaitGroup
	serving.Go(func() { console.Run(ctx) })
	serving.Go(func() {
		if err := httpserve.ServePage(ctx, listener, console); err != nil {
			c.group.Fail(fmt.Errorf("the dashboard stopped serving: %w", err))
		}
	})
	c.group.OnStop(func() {
		cancel()
		serving.Wait()
		c.acting.Lock()
		defer c.acting.Unlock()
		c.closed = true
		c.replaceLoad(nil)
	})
}

func (c *Members) act(change func() error) error {
	c.acting.Lock()
	defer c.acting.Unlock()
	if c.closed {
		return errors.New("synod dev is stopping")
	}
	return change()
}

// Locals implements [web.Controls].
func (c *Members) Locals() []web.Local {
	c.mu.Lock()
	defer c.mu.Unlock()
	locals := make([]web.Local, len(c.all))
	for i, l := range c.all {
		locals[i] = web.Local{Name: l.cfg.Name, Isolated: c.board.isIsolated(l.peer)}
		if l.member != nil {
			locals[i].Source = web.SourceOf(l.member.Etcd)
		}
	}
	return locals
}

// SetRunning implements [web.Controls].
func (c *Members) SetRunning(i int, running bool) error {
	return c.act(func() error {
		l := c.all[i]
		switch m := l.member; {
		case running == (m != nil):
			return nil
		case !running:
			c.set(l, nil)
			return c.group.Halt(&m.Service)
		}
		listeners, err := c.listen(l.client, l.peer)
		if err != nil {
			return err
		}
		return c.start(l, listeners[0], listeners[1])
	})
}

// SetIsolated implements [web.Controls].
func (c *Members) SetIsolated(i int, isolated bool) { c.board.isolate(c.all[i].peer, isolated) }

// SetLoaded implements [web.Controls].
func (c *Members) SetLoaded(loaded bool) error {
	return c.act(func() error {
		var next *load
		if loaded {
			next = startLoad(c.reachable)
		}
		c.replaceLoad(next)
		return nil
	})
}

func (c *Members) replaceLoad(next *load) {
	c.mu.Lock()
	old := c.load
	c.load = next
	c.mu.Unlock()
	if old != nil {
		old.stop()
	}
}

// Loaded implements [web.Controls].
func (c *Members) Loaded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.load != nil
}

// reachable returns the endpoints of the members that are neither stopped nor isolated.
func (c *Members) reachable() (endpoints []string) {
	for i, l := range c.Locals() {
		if l.Source != nil && !l.Isolated {
			endpoints = append(endpoints, c.all[i].client)
		}
	}
	return endpoints
}

package servecmd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/web"
)

// devMembers are the members of synod dev, which its console stops, starts and parts.
type devMembers struct {
	flags *launch.MemberFlags
	fail  func(error)
	board switchboard

	// acting is held throughout a slow change, so that mu never is.
	acting sync.Mutex
	closed bool

	mu   sync.Mutex
	all  []*devMember
	load *devLoad // nil unless it runs
}

type devMember struct {
	cfg          synod.Config
	client, peer string         // addresses
	member       *launch.Member // nil while stopped
}

// add starts a member for the first time. It takes over the listeners, even if it fails.
func (d *devMembers) add(cfg synod.Config, client, peer net.Listener) error {
	dm := &devMember{cfg: cfg, client: client.Addr().String(), peer: peer.Addr().String()}
	d.all = append(d.all, dm)
	return d.start(dm, client, peer)
}

func (d *devMembers) start(dm *devMember, client, peer net.Listener) error {
	cfg := dm.cfg
	cfg.Listeners = []net.Listener{host.Line{Listener: peer, Dial: d.board.dialFrom(dm.peer)}}
	m, err := d.flags.StartMember(cfg, []net.Listener{client}, d.fail)
	d.set(dm, m)
	return err
}

func (d *devMembers) set(dm *devMember, m *launch.Member) {
	d.mu.Lock()
	defer d.mu.Unlock()
	dm.member = m
}

func (d *devMembers) running() (members []*launch.Member) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, dm := range d.all {
		if dm.member != nil {
			members = append(members, dm.member)
		}
	}
	return members
}

// serveConsole serves in the background. Once stop returns, the console changes nothing more.
func (d *devMembers) serveConsole(ctx context.Context, listener net.Listener) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	console := web.NewConsole(d)
	var serving sync.WaitGroup
	serving.Go(func() { console.Run(ctx) })
	serving.Go(func() {
		if err := httpserve.ServePage(ctx, listener, console); err != nil {
			d.fail(fmt.Errorf("the dashboard stopped serving: %w", err))
		}
	})
	return func() {
		cancel()
		serving.Wait()
		d.acting.Lock()
		defer d.acting.Unlock()
		d.closed = true
		d.replaceLoad(nil)
	}
}

func (d *devMembers) act(change func() error) error {
	d.acting.Lock()
	defer d.acting.Unlock()
	if d.closed {
		return errors.New("synod dev is stopping")
	}
	return change()
}

// Locals implements [web.Controls].
func (d *devMembers) Locals() []web.Local {
	d.mu.Lock()
	defer d.mu.Unlock()
	locals := make([]web.Local, len(d.all))
	for i, dm := range d.all {
		locals[i] = web.Local{Name: dm.cfg.Name, Isolated: d.board.isIsolated(dm.peer)}
		if dm.member != nil {
			locals[i].Source = web.SourceOf(dm.member.Server)
		}
	}
	return locals
}

// SetRunning implements [web.Controls].
func (d *devMembers) SetRunning(i int, running bool) error {
	return d.act(func() error {
		dm := d.all[i]
		switch m := dm.member; {
		case running == (m != nil):
			return nil
		case !running:
			d.set(dm, nil)
			return m.Halt()
		}
		listeners, err := netflags.Listen("port", dm.client, dm.peer)
		if err != nil {
			return err
		}
		return d.start(dm, listeners[0], listeners[1])
	})
}

// SetIsolated implements [web.Controls].
func (d *devMembers) SetIsolated(i int, isolated bool) { d.board.isolate(d.all[i].peer, isolated) }

// SetLoaded implements [web.Controls].
func (d *devMembers) SetLoaded(loaded bool) error {
	return d.act(func() error {
		var load *devLoad
		if loaded {
			load = startLoad(d.reachable)
		}
		d.replaceLoad(load)
		return nil
	})
}

func (d *devMembers) replaceLoad(load *devLoad) {
	d.mu.Lock()
	old := d.load
	d.load = load
	d.mu.Unlock()
	if old != nil {
		old.stop()
	}
}

// Loaded implements [web.Controls].
func (d *devMembers) Loaded() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.load != nil
}

// reachable returns the endpoints of the members that are neither stopped nor isolated.
func (d *devMembers) reachable() (endpoints []string) {
	for i, dm := range d.Locals() {
		if dm.Source != nil && !dm.Isolated {
			endpoints = append(endpoints, d.all[i].client)
		}
	}
	return endpoints
}

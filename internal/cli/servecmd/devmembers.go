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

	mu    sync.Mutex
	seats []*devSeat
	load  *devLoad // nil unless it runs
}

type devSeat struct {
	cfg          synod.Config
	client, peer string         // addresses
	member       *launch.Member // nil while stopped
}

// add starts a member for the first time. It takes over the listeners, even if it fails.
func (d *devMembers) add(cfg synod.Config, client, peer net.Listener) error {
	seat := &devSeat{cfg: cfg, client: client.Addr().String(), peer: peer.Addr().String()}
	d.seats = append(d.seats, seat)
	return d.start(seat, client, peer)
}

func (d *devMembers) start(seat *devSeat, client, peer net.Listener) error {
	cfg := seat.cfg
	cfg.Listeners = []net.Listener{host.Line{Listener: peer, Dial: d.board.dialFrom(seat.peer)}}
	m, err := d.flags.StartMember(cfg, []net.Listener{client}, d.fail)
	d.seat(seat, m)
	return err
}

func (d *devMembers) seat(seat *devSeat, m *launch.Member) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seat.member = m
}

func (d *devMembers) running() (members []*launch.Member) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, seat := range d.seats {
		if seat.member != nil {
			members = append(members, seat.member)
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

// Seats implements [web.Controls].
func (d *devMembers) Seats() []web.Seat {
	d.mu.Lock()
	defer d.mu.Unlock()
	seats := make([]web.Seat, len(d.seats))
	for i, seat := range d.seats {
		seats[i] = web.Seat{Name: seat.cfg.Name, Isolated: d.board.isIsolated(seat.peer)}
		if seat.member != nil {
			seats[i].Source = web.SourceOf(seat.member.Server)
		}
	}
	return seats
}

// SetRunning implements [web.Controls].
func (d *devMembers) SetRunning(i int, running bool) error {
	return d.act(func() error {
		seat := d.seats[i]
		switch m := seat.member; {
		case running == (m != nil):
			return nil
		case !running:
			d.seat(seat, nil)
			return m.Halt()
		}
		listeners, err := netflags.Listen("port", seat.client, seat.peer)
		if err != nil {
			return err
		}
		return d.start(seat, listeners[0], listeners[1])
	})
}

// SetIsolated implements [web.Controls].
func (d *devMembers) SetIsolated(i int, isolated bool) { d.board.isolate(d.seats[i].peer, isolated) }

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
	for i, seat := range d.Seats() {
		if seat.Source != nil && !seat.Isolated {
			endpoints = append(endpoints, d.seats[i].client)
		}
	}
	return endpoints
}

package gearhost

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/host"
)

const (
	maxUnsorted  = 256 // connections that are yet to send a byte, or are inspecting
	firstByteIn  = 5 * time.Second
	acceptAgain  = 50 * time.Millisecond
	inspectFirst = 'I' // with which neither TLS nor a peer's greeting begins
)

// A port is a listener that keeps back the connections of inspectors.
type port struct {
	net.Listener
	inspect func(context.Context, net.Conn)
	peers   *host.Handoff
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func openPort(l net.Listener, inspect func(context.Context, net.Conn)) *port {
	p := &port{Listener: l, inspect: inspect}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.peers = host.NewHandoff(p.ctx, l.Addr())
	p.running.Go(p.accept)
	return p
}

func (p *port) accept() {
	slots := make(chan struct{}, maxUnsorted)
	for p.ctx.Err() == nil {
		slots <- struct{}{}
		conn, err := p.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		p.running.Go(func() {
			defer func() { <-slots }()
			if err == nil {
				p.sort(conn)
			}
		})
		if err != nil { // most likely for want of file descriptors, which passes
			time.Sleep(acceptAgain)
		}
	}
}

func (p *port) sort(conn net.Conn) {
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(p.ctx, hangUp)()
	first := make([]byte, 1)
	_ = conn.SetDeadline(time.Now().Add(firstByteIn)) // if it fails, so does the read
	whole, err := host.ReadAhead(conn, first)
	if err != nil {
		hangUp()
		return
	}
	if first[0] == inspectFirst {
		p.inspect(p.ctx, whole)
		hangUp()
		return
	}
	p.peers.Give(whole)
}

func (p *port) Accept() (net.Conn, error) { return p.peers.Accept() }

func (p *port) Close() error {
	p.cancel()
	return p.Listener.Close()
}

func (p *port) wait() { p.running.Wait() }

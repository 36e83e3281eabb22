package gearhost

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/host/netserve"
)

const (
	maxUnsorted  = 256 // connections that are yet to send a byte, or are inspecting
	firstByteIn  = 5 * time.Second
	inspectFirst = 'I' // with which neither TLS nor a peer's handshake begins
)

// A port is a listener that keeps back the connections of inspectors.
type port struct {
	net.Listener
	inspect func(context.Context, net.Conn)
	peers   *netserve.Handoff
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func openPort(l net.Listener, inspect func(context.Context, net.Conn)) *port {
	p := &port{Listener: l, inspect: inspect}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.peers = netserve.NewHandoff(p.ctx, l.Addr())
	p.running.Go(func() {
		_ = netserve.AcceptUpTo(p.ctx, l, maxUnsorted, &p.running, p.sort, netserve.Always) // it fails only by closing
	})
	return p
}

func (p *port) sort(conn net.Conn) {
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(p.ctx, hangUp)()
	first := make([]byte, 1)
	_ = conn.SetDeadline(time.Now().Add(firstByteIn)) // if it fails, so does the read
	whole, err := netserve.ReadAhead(conn, first)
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

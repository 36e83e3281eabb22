package netserve

import (
	"context"
	"net"
)

// A Handoff is a listener for connections that were accepted elsewhere.
type Handoff struct {
	addr   net.Addr
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

// NewHandoff returns a Handoff that claims to be at addr. It closes when ctx ends,
// if not before.
func NewHandoff(ctx context.Context, addr net.Addr) *Handoff {
	h := &Handoff{addr: addr, conns: make(chan net.Conn)}
	h.closed, h.close = context.WithCancel(ctx)
	return h
}

// Give waits for Accept to take conn, and closes conn if h is closed first.
func (h *Handoff) Give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed.Done():
		_ = conn.Close()
	}
}

// Accept implements net.Listener.
func (h *Handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener. It never fails.
func (h *Handoff) Close() error {
	h.close()
	return nil
}

// Addr implements net.Listener.
func (h *Handoff) Addr() net.Addr { return h.addr }

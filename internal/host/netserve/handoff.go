package netserve

import (
	"bytes"
	"context"
	"io"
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

// ReadAhead fills p from conn, and returns a connection that yields those bytes again.
func ReadAhead(conn net.Conn, p []byte) (net.Conn, error) {
	_, err := io.ReadFull(conn, p)
	return Rewind(conn, bytes.Clone(p)), err
}

// Rewind returns a connection that first yields again what has been read from conn.
func Rewind(conn net.Conn, read []byte) net.Conn { return &rewoundConn{conn, read} }

type rewoundConn struct {
	net.Conn
	ahead []byte
}

func (c *rewoundConn) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	if c.ahead = c.ahead[n:]; len(c.ahead) == 0 {
		c.ahead = nil
	}
	return n, nil
}

// NetConn returns the connection below.
func (c *rewoundConn) NetConn() net.Conn { return c.Conn }

// StandsFor implements [StandIn].
func (c *rewoundConn) StandsFor() net.Conn { return c.Conn }

// A StandIn is a connection that carries what the client of another sends.
type StandIn interface{ StandsFor() net.Conn }

// Accepted returns the connection that a listener gave, of which conn may be a [StandIn].
// That is the one to ask for the client's certificate.
func Accepted(conn net.Conn) net.Conn {
	if s, ok := conn.(StandIn); ok {
		return Accepted(s.StandsFor())
	}
	return conn
}

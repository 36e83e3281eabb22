package httpserve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/synod/synod/internal/host/netserve"
)

// A client has writeTimeout to take each writePiece of a reply. No reply has a
// limit as a whole, since a watch has no end.
const (
	writeTimeout = time.Minute
	writePiece   = 64 << 10
)

// An httpConn is a connection that net/http serves, or that a route has taken over from it.
type httpConn struct {
	net.Conn
	paced bool // each piece of a write has a deadline of its own

	open  context.Context
	end   context.CancelFunc
	relay func() http.Handler // of its gRPC calls; made for the first
}

type connKey struct{}

func (s *Server) take(conn net.Conn) {
	if !s.conns.take() {
		_ = conn.Close()
		return
	}
	c := &httpConn{Conn: conn, paced: s.cfg.Timeout == 0}
	c.open, c.end = context.WithCancel(s.uncut)
	c.relay = sync.OnceValue(func() http.Handler { return s.cfg.GRPC.Relay(c.open, conn) })
	context.AfterFunc(c.open, s.conns.giveBack)
	s.handoff.Give(c)
}

// follow has Shutdown wait for a connection, and cut it off. For one that has become a
// WebSocket, net/http does neither.
func (s *Server) follow(ctx context.Context, conn net.Conn) context.Context {
	c := conn.(*httpConn)
	s.serving.Go(func() {
		<-c.open.Done()
		_ = c.Conn.Close() // it is closed already, unless it is being cut off
	})
	return context.WithValue(ctx, connKey{}, c)
}

func connOf(r *http.Request) *httpConn { return r.Context().Value(connKey{}).(*httpConn) }

// Accepted returns the connection that r came by, as its listener gave it.
func Accepted(r *http.Request) net.Conn { return netserve.Accepted(connOf(r).Conn) }

func (c *httpConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}

// CloseWrite lets net/http end a refusal cleanly while the client is still sending.
func (c *httpConn) CloseWrite() error {
	if half, ok := netserve.Accepted(c.Conn).(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *httpConn) Write(p []byte) (int, error) {
	if !c.paced {
		return c.Conn.Write(p)
	}
	return writePaced(c.Conn.Write, c.SetWriteDeadline, p)
}

func writePaced(write func([]byte) (int, error), setDeadline func(time.Time) error, p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, writePiece) {
		_ = setDeadline(time.Now().Add(writeTimeout)) // what is closed fails its write
		n, err := write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

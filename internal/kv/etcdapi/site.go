package etcdapi

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/host"
)

const (
	maxHTTPConns   = 1 << 14
	maxHeaderBytes = 32 << 10

	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute // counted from the start of the request
	idleTimeout   = 5 * time.Minute
	// A client has writeTimeout to take each writePiece of a reply. No reply has a
	// limit as a whole, since a watch has no end.
	writeTimeout = time.Minute
	writePiece   = 64 << 10
)

// A site is an HTTP server with bounds on what its clients can hold.
type site struct {
	http.Server
	conns *host.Handoff
	open  atomic.Int64
}

func (s *Server) startSite(routes http.Handler) *site {
	w := &site{conns: host.NewHandoff(s.accepting, &net.TCPAddr{})}
	w.Server = http.Server{
		Handler:           s.guardBrowsers(routes),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, siteConnKey{}, conn)
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				w.open.Add(-1)
			}
		},
	}
	s.background.Go(func() { _ = w.Serve(w.conns) }) // a handoff fails only by closing
	return w
}

func (w *site) take(conn net.Conn) {
	if w.open.Add(1) > maxHTTPConns {
		w.open.Add(-1)
		_ = conn.Close()
		return
	}
	w.conns.Give(siteConn{conn})
}

// drain lets the requests in progress finish until ctx ends, and then cuts them off.
func (w *site) drain(ctx context.Context) {
	if w.Shutdown(ctx) != nil {
		_ = w.Close() // it can only fail to close the handoff
	}
}

type siteConn struct{ net.Conn }

type siteConnKey struct{}

// connOf returns the connection that r came by.
func connOf(r *http.Request) net.Conn {
	return host.Accepted(r.Context().Value(siteConnKey{}).(siteConn).Conn)
}

// CloseWrite lets net/http end a refusal cleanly while the client is still sending.
func (c siteConn) CloseWrite() error {
	if half, ok := host.Accepted(c.Conn).(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c siteConn) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, writePiece) {
		_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // a closed connection fails its write
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

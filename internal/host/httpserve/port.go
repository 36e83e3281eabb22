package httpserve

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host/netserve"
)

const (
	// HandshakeTimeout is how long a new connection has to finish any TLS handshake
	// and show what it speaks, and maxStrangers how many may be at that stage.
	HandshakeTimeout = 10 * time.Second
	maxStrangers     = 2048
)

// A prefix is a connection's first bytes.
type prefix [3]byte

// isHTTP reports whether p begins an HTTP/1 method. HTTP/2 opens with "PRI". What
// is neither goes to gRPC, which turns it away without waiting for a line.
func (p prefix) isHTTP() bool { return 'A' <= p[0] && p[0] <= 'Z' && string(p[:]) != "PRI" }

// Serve answers the clients of l until Shutdown, when it closes l and returns nil. It may
// be called for several listeners at once.
func (s *Server) Serve(l net.Listener) error {
	strangers := netserve.Lobby{Limit: maxStrangers}
	refusals := netserve.NewRefusals(s.cfg.Logger, "client")
	var handshakes sync.WaitGroup
	defer handshakes.Wait()
	defer strangers.Clear()
	closeListener := sync.OnceFunc(func() { _ = l.Close() })
	defer closeListener()
	defer context.AfterFunc(s.accepting, closeListener)()
	return netserve.Accept(s.accepting, l, func(conn net.Conn) {
		if !refusals.Admit(s.cfg.Rank, conn) {
			strangers.MakeRoom()
			return
		}
		strangers.Enter(conn)
		handshakes.Go(func() {
			_, secure := conn.(*tls.Conn)
			if err := s.handshake(conn, &strangers); secure && isOfTLS(err) {
				refusals.Report(hostname(conn.RemoteAddr().String()), pki.Explain(err))
			}
		})
	}, mayPass)
}

// handshake waits for conn to speak, and passes it to the server of its protocol.
func (s *Server) handshake(conn net.Conn, strangers *netserve.Lobby) error {
	_ = conn.SetDeadline(time.Now().Add(HandshakeTimeout)) // a closed connection fails its read
	var first prefix
	unread, err := peek(conn, first[:])
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil && prefix(plain.RecordHeader[:]).isHTTP() {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nsynod: this port uses TLS; use https://\n")
	}
	strangers.Leave(conn)
	_ = conn.SetDeadline(time.Time{})
	switch {
	case err != nil:
		s.cfg.Logger.Debug("dropped a client's connection", "from", conn.RemoteAddr(), "cause", err)
		_ = conn.Close()
	case first.isHTTP() || s.cfg.GRPC == nil:
		s.take(unread)
	default:
		s.divide(unread)
	}
	return err
}

func mayPass(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Temporary()
}

// isOfTLS tells a failed handshake from a connection that only ended, as a probe's does.
func isOfTLS(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "remote error" || op.Op == "local error" // as crypto/tls reports alerts
	}
	return err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF)
}

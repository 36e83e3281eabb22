package etcdapi

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host"
)

const (
	// greetingTimeout is how long a new connection has to finish any TLS handshake
	// and show what it speaks, and maxStrangers how many may be at that stage.
	greetingTimeout = 10 * time.Second
	maxStrangers    = 2048

	// acceptPause follows a failure that may pass, such as a lack of descriptors.
	acceptPause = 50 * time.Millisecond
)

// An opening is a connection's first bytes.
type opening [3]byte

// isHTTP reports whether o begins an HTTP/1 method. HTTP/2 opens with "PRI". What
// is neither goes to gRPC too, which turns it away without waiting for a line.
func (o opening) isHTTP() bool { return 'A' <= o[0] && o[0] <= 'Z' && string(o[:]) != "PRI" }

// Serve answers the gRPC and HTTP clients of l until Shutdown, when it closes l and
// returns nil. It may be called for several listeners at once. If l does TLS, it
// should prefer "http/1.1" to "h2", as all of HTTP/2 is taken for gRPC.
func (s *Server) Serve(l net.Listener) error {
	return s.accept(l, host.RankClient, func(conn net.Conn, o opening) {
		if o.isHTTP() {
			s.web.take(conn)
		} else {
			s.rpcConns.Give(conn)
		}
	})
}

// ServeMetrics is like Serve, but answers only /metrics, /health, /livez and /readyz.
func (s *Server) ServeMetrics(l net.Listener) error {
	return s.accept(l, host.RankMonitor, func(conn net.Conn, _ opening) { s.monitor.take(conn) })
}

// accept passes on each connection of l once it has spoken.
func (s *Server) accept(l net.Listener, rank host.Rank, pass func(net.Conn, opening)) error {
	var strangers lobby
	refusals := host.NewRefusals(s.cfg.Logger, "client")
	var greeting sync.WaitGroup
	defer greeting.Wait()
	defer strangers.trim(0)
	closeListener := sync.OnceFunc(func() { _ = l.Close() })
	defer closeListener()
	defer context.AfterFunc(s.accepting, closeListener)()
	for {
		conn, err := l.Accept()
		switch {
		case err == nil && !refusals.Admit(rank, conn):
			strangers.makeRoom()
		case err == nil:
			leave := strangers.enter(conn)
			greeting.Go(func() {
				_, secure := conn.(*tls.Conn)
				if err := s.greet(conn, leave, pass); secure && isOfTLS(err) {
					refusals.Report(hostname(conn.RemoteAddr().String()), pki.Explain(err))
				}
			})
		case s.accepting.Err() != nil:
			return nil
		case mayPass(err):
			time.Sleep(acceptPause)
		default:
			return err
		}
	}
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

func (s *Server) greet(conn net.Conn, leave func(), pass func(net.Conn, opening)) error {
	var o opening
	unread, err := peek(conn, o[:])
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil && opening(plain.RecordHeader[:]).isHTTP() {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nsynod: this port uses TLS; use https://\n")
	}
	leave()
	if err != nil {
		s.cfg.Logger.Debug("dropped a client's connection", "from", conn.RemoteAddr(), "cause", err)
		_ = conn.Close()
		return err
	}
	pass(unread, o)
	return nil
}

// A lobby holds the connections that have not spoken yet. When it is full the
// oldest has to go, so that silent ones cannot keep a real client out.
type lobby struct {
	mu    sync.Mutex
	conns list.List
}

// enter puts conn under a deadline, which leave lifts.
func (l *lobby) enter(conn net.Conn) (leave func()) {
	l.trim(maxStrangers - 1)
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout)) // a closed connection fails its read
	l.mu.Lock()
	defer l.mu.Unlock()
	place := l.conns.PushBack(conn)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conns.Remove(place)
		_ = conn.SetDeadline(time.Time{})
	}
}

// makeRoom times out the oldest, to free a descriptor for the next to come.
func (l *lobby) makeRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if oldest := l.conns.Front(); oldest != nil {
		l.evict(oldest)
	}
}

func (l *lobby) evict(place *list.Element) {
	_ = l.conns.Remove(place).(net.Conn).SetDeadline(time.Now())
}

// trim times out all but the newest n.
func (l *lobby) trim(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.conns.Len() > n {
		l.evict(l.conns.Front())
	}
}

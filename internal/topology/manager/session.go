package manager

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/topology/wiring"
)

// lingerTimeout is how long a refused node has to read why.
const lingerTimeout = 2 * time.Second

var errNeedsTLS = errors.New("the manager uses TLS, so a node needs a certificate of its CA")

// attend serves one connection, from its handshake to its end.
func (s *Server) attend(ctx context.Context, conn net.Conn) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	hangUp := func() { _ = conn.Close() } // whatever was to be said has been
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	l, g, err := s.shakeHands(ctx, conn)
	switch {
	case err != nil:
	case !g.Leave:
		err = s.converse(ctx, l, g)
	default:
		if err = s.roster.leave(ctx, g); err == nil {
			_ = l.send(reply{}) // failing that, the node asks again
		}
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, io.EOF) {
		s.refuse(l, err)
	}
}

// shakeHands returns a line even with an error, on which to say what is wrong.
func (s *Server) shakeHands(ctx context.Context, conn net.Conn) (l *line, g handshake, err error) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // failing that, so does the read
	plain := newLine(conn, conn, maxHandshake)
	var secured *tls.Conn
	if s.cfg.TLS != nil {
		if secured, err = s.secure(ctx, conn); err != nil {
			return plain, g, err
		}
		conn = secured
	}
	in := bufio.NewReader(conn)
	l = newLine(conn, in, maxHandshake)
	if first, err := in.Peek(1); err == nil && first[0] != '{' { // a TLS hello has no end of line to wait for
		return l, g, errGarbled
	}
	if err := l.receive(&g, handshakeTimeout); err != nil {
		return l, g, err
	}
	if err = g.check(conn.RemoteAddr()); err == nil && secured != nil {
		err = pki.Covers(secured.ConnectionState().PeerCertificates[0], g.Addr)
	}
	return l, g, err
}

// secure shakes hands. Until ctx ends, it closes conn if the node ceases to be trusted.
func (s *Server) secure(ctx context.Context, conn net.Conn) (*tls.Conn, error) {
	identity := s.cfg.TLS()
	secured := tls.Server(conn, identity.AcceptPeers())
	if err := secured.Handshake(); err != nil {
		if _, isPlain := errors.AsType[tls.RecordHeaderError](err); isPlain {
			return nil, errNeedsTLS
		}
		return nil, err
	}
	chain := secured.ConnectionState().PeerCertificates
	s.working.Go(func() {
		verify := func(now *pki.Identity) error { return now.VerifyPeer(chain) }
		if err := pki.AwaitDistrust(ctx, s.cfg.TLS, identity, verify); err != nil {
			s.cfg.Logger.Warn("closed a node's connection", "from", conn.RemoteAddr(), "cause", pki.Explain(err))
			_ = conn.Close()
		}
	})
	return secured, nil
}

// check refuses an address at which the other nodes could not find this one.
func (g handshake) check(from net.Addr) error {
	if g.Protocol != protocol {
		return fmt.Errorf("the node speaks %.40q, and the manager %q", g.Protocol, protocol)
	}
	if err := checkAddr(g.Addr); err != nil {
		return err
	}
	if host.OnLoopback(g.Addr) && !host.OnLoopback(from.String()) {
		return fmt.Errorf("the node comes from %s, but listens only on %q, where no other machine can reach it", from, g.Addr)
	}
	return nil
}

func checkAddr(addr string) error {
	_, port, err := net.SplitHostPort(addr)
	if number, parseErr := strconv.ParseUint(port, 10, 16); err != nil || parseErr != nil || number == 0 {
		return fmt.Errorf("the address %.100q is not HOST:PORT, with a port from 1 to 65535", addr)
	}
	return nil
}

func (s *Server) refuse(l *line, cause error) {
	r := reply{Refusal: pki.Explain(cause), Taken: errors.Is(cause, wiring.ErrTaken)}
	op, _ := errors.AsType[*net.OpError](cause)
	passing := op != nil && op.Op == "read" || errors.Is(cause, errUnrecorded) // and no fault of the node
	if r.Retry = passing || errors.Is(cause, errInDoubt); !r.Retry {
		s.refusals.Report(netserve.RemoteHost(l), r.Refusal)
	}
	// To close with input unread would reset the connection, and might lose the reason.
	if l.send(r) == nil && l.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		_, _ = io.Copy(io.Discard, l)
	}
}

// converse keeps a node told of its view. It returns an error only if the node should hear it.
func (s *Server) converse(ctx context.Context, l *line, g handshake) error {
	lasts, end := context.WithCancelCause(ctx)
	defer end(nil)
	node := &session{handshake: g, wake: make(chan struct{}, 1), end: end}
	if err := s.roster.join(ctx, node); err != nil {
		return err
	}
	defer s.roster.disconnected(node)

	var unanswered atomic.Bool
	s.working.Go(func() {
		defer end(nil)
		for l.receive(new(struct{}), 0) == nil {
			s.roster.heard(node)
			unanswered.Store(true)
			node.nudge()
		}
	})
	for told := new(wiring.View); lasts.Err() == nil; {
		var r reply
		if v, ok := s.roster.view(g.Token); ok && !v.Equal(*told) {
			told, r = &v, reply{View: &v, Beat: s.beat()}
		}
		if (unanswered.Swap(false) || r.View != nil) && l.send(r) != nil {
			return nil
		}
		select {
		case <-node.wake:
		case <-lasts.Done():
		}
	}
	if cause := context.Cause(lasts); errors.Is(cause, errReplaced) {
		return cause
	}
	return nil
}

package manager

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/topology/wiring"
)

// The pause between calls doubles from the first to the last, and is never more than a heartbeat.
const (
	firstBackoff = 20 * time.Millisecond
	lastBackoff  = time.Second
)

var errNoTLS = errors.New("the node uses TLS, and the manager does not")

// A refusalError is a reply that says no.
type refusalError reply

func (e refusalError) Error() string        { return e.Refusal }
func (e refusalError) Is(target error) bool { return e.Taken && target == wiring.ErrTaken }

// isRefusal reports whether the manager has said no for good.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[refusalError](err)
	return ok && !refusal.Retry
}

// isMistake reports whether waiting would not help a node that has yet to join. One that has
// joined waits these out, as they may be the manager's mistakes.
func isMistake(err error) bool {
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	op, _ := errors.AsType[*net.OpError](err)
	alerted := op != nil && op.Op == "remote error" // as crypto/tls reports an alert
	return isRefusal(err) || distrusted || alerted || errors.Is(err, errGarbled) || errors.Is(err, errNoTLS) || errors.Is(err, ErrExposed)
}

func (l *jsonConn) receiveReply(timeout time.Duration) (r reply, err error) {
	if err = l.receive(&r, timeout); err == nil && r.Refusal != "" {
		err = refusalError(r)
	}
	return r, err
}

// call tries the manager until it answers, or an error is final, or ctx ends.
func (c *Client) call(ctx context.Context, h *handshake, final func(error) bool) (*jsonConn, reply, error) {
	var last error
	for wait := firstBackoff; ctx.Err() == nil; wait = min(2*wait, lastBackoff) {
		l, r, err := c.callOnce(ctx, h)
		if err == nil || final(err) {
			return l, r, err
		}
		if ctx.Err() == nil {
			if last == nil {
				c.cfg.Logger.Info("waiting for the topology manager", "address", c.cfg.Manager, "cause", pki.Explain(err))
			}
			last = err
		}
		netserve.Pause(ctx, min(wait, c.heartbeat))
	}
	if last == nil {
		return nil, reply{}, ctx.Err()
	}
	return nil, reply{}, fmt.Errorf("%w: %w", ctx.Err(), last)
}

func (c *Client) callOnce(ctx context.Context, h *handshake) (l *jsonConn, r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := (&net.Dialer{Control: c.guard}).DialContext(ctx, "tcp", c.cfg.Manager)
	if err != nil {
		return nil, r, err
	}
	hangUp := func() { _ = conn.Close() }
	keep := context.AfterFunc(ctx, hangUp)
	h.Addr = completed(c.cfg.Addr, conn.LocalAddr())
	h.Token = cmp.Or(h.Token, h.Addr)
	l, r, err = c.shakeHands(conn, *h)
	if !keep() {
		err = fmt.Errorf("no answer: %w", ctx.Err())
	}
	if err != nil {
		hangUp()
	}
	return l, r, err
}

// guard sees each address that the manager's name stands for, before it is dialled.
func (c *Client) guard(_, address string, _ syscall.RawConn) error {
	if !(host.Exposure{Authenticated: c.cfg.TLS != nil, Insecure: c.cfg.Insecure}).Allows(address) {
		return fmt.Errorf("it is beyond loopback, and %w", ErrExposed)
	}
	return nil
}

func (c *Client) shakeHands(conn net.Conn, h handshake) (*jsonConn, reply, error) {
	if c.cfg.TLS != nil {
		host, _, _ := net.SplitHostPort(c.cfg.Manager) // which Join has checked
		secured := tls.Client(conn, c.cfg.TLS().DialPeer(host))
		if err := secured.Handshake(); err != nil {
			if _, isPlain := errors.AsType[tls.RecordHeaderError](err); isPlain {
				err = errNoTLS
			}
			return nil, reply{}, err
		}
		conn = secured
	}
	l := newJSONConn(conn, conn, maxReply)
	if err := l.send(h); err != nil {
		return nil, reply{}, err
	}
	r, err := l.receiveReply(0)
	if err == nil && !h.Leave && r.View == nil {
		err = errGarbled
	}
	return l, r, err
}

// completed gives addr the host of local, if it names none in particular.
func completed(addr string, local net.Addr) string {
	host, port, _ := net.SplitHostPort(addr) // which Join has checked
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(local.String())
	}
	return net.JoinHostPort(host, port)
}

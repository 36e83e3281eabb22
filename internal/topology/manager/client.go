package manager

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/topology/wiring"
)

// Config describes a node that joins. Manager and Addr are required.
type Config struct {
	// Manager is the manager's host:port.
	Manager string
	// Addr is the host:port at which other nodes reach this one. An empty or unspecified
	// host stands for the address from which this machine reaches the manager.
	Addr string
	// Token is what the manager knows the node by: one that comes back with the same
	// token has the same name. The default is its address.
	Token string
	// Name, if set, is the only name that the node will take.
	Name string
	// TLS, if set, gives the certificate for each connection. It has to cover Addr.
	TLS func() *pki.Identity
	// Insecure allows a Manager beyond loopback without TLS.
	Insecure bool
	// Logger may be nil.
	Logger *slog.Logger
}

// ErrClosed is the error of a client that has been closed, or has left.
var ErrClosed = errors.New("the node no longer follows the topology manager")

// A Client follows one node's place in a topology. Its methods may be called from any goroutine.
type Client struct {
	cfg       Config
	handshake handshake     // changes only until Join returns
	heartbeat time.Duration // belongs to whoever is connecting
	stop      context.CancelFunc
	done      chan struct{}

	mu      sync.Mutex
	view    wiring.View
	changed chan struct{}
	err     error
}

// Join returns once the node has a name. It waits for a manager that is not up yet, until ctx
// ends. From then on ctx plays no part, and the client reconnects for as long as it takes.
// If there is no place for the node, the error matches [wiring.ErrTaken].
func Join(ctx context.Context, cfg Config) (*Client, error) {
	cfg.Logger = cmp.Or(cfg.Logger, discard)
	if err := cmp.Or(checkAddr(cfg.Manager), checkAddr(cfg.Addr)); err != nil {
		return nil, err
	}
	c := &Client{
		cfg: cfg, heartbeat: DefaultSilence / silentHeartbeats, done: make(chan struct{}), changed: make(chan struct{}),
		handshake: handshake{Protocol: protocol, Token: cfg.Token, Instance: rand.Text(), Name: cfg.Name},
	}
	l, first, err := c.call(ctx, &c.handshake, isMistake)
	if err != nil {
		return nil, fmt.Errorf("cannot join the topology manager at %s: %w", cfg.Manager, err)
	}
	c.handshake.Name = first.View.Name
	c.take(first)
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	go c.run(ctx, l)
	return c, nil
}

// View returns the latest view, whose slices must not be changed, and a channel that is closed
// when there is a later one or the client has ended.
func (c *Client) View() (v wiring.View, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.view, c.changed
}

// Await returns the first view, from the present one on, for which a condition holds.
// A slow caller skips views.
func (c *Client) Await(ctx context.Context, holds func(wiring.View) bool) (wiring.View, error) {
	for {
		v, changed := c.View()
		if holds(v) {
			return v, nil
		}
		if err := c.Err(); err != nil {
			return v, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
}

// Err is nil until the client ends, and then says why: [ErrClosed], or that its place has gone to another node.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close ends the client without a word, as a crash would. The node keeps its place
// until it lapses. Close may be called again.
func (c *Client) Close() {
	c.stop()
	<-c.done
}

// Leave ends the client and gives up its place. If the manager cannot be told before
// ctx ends, the node lapses instead.
func (c *Client) Leave(ctx context.Context) error {
	if c.Close(); !errors.Is(c.Err(), ErrClosed) {
		return nil // it has no place
	}
	leave := c.handshake
	leave.Leave = true
	l, _, err := c.call(ctx, &leave, isRefusal)
	if err != nil {
		return fmt.Errorf("cannot leave the topology manager at %s: %w", c.cfg.Manager, err)
	}
	_ = l.Close() // the answer has come
	return nil
}

func (c *Client) run(ctx context.Context, l *jsonConn) {
	var err error
	for h := c.handshake; err == nil; {
		if err = c.follow(ctx, l); isRefusal(err) || ctx.Err() != nil {
			break
		}
		c.cfg.Logger.Warn("lost the topology manager; keeping the present neighbours", "cause", err)
		var first reply
		if l, first, err = c.call(ctx, &h, isRefusal); err == nil {
			c.cfg.Logger.Info("the topology manager is back")
			c.take(first)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err = ErrClosed; isRefusal(err) {
		c.err = fmt.Errorf("the topology manager at %s has turned the node away: %w", c.cfg.Manager, err)
	}
	close(c.changed)
	close(c.done)
}

// follow takes views and sends heartbeats until the connection fails, and closes it.
func (c *Client) follow(ctx context.Context, l *jsonConn) error {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	defer beating.Wait()
	defer cancel()
	heartbeat := c.heartbeat
	beating.Go(func() {
		for ctx.Err() == nil && l.send(struct{}{}) == nil {
			netserve.Pause(ctx, heartbeat)
		}
		<-ctx.Done() // the connection may still hold a refusal
		_ = l.Close()
	})
	for {
		r, err := l.receiveReply(silentHeartbeats * heartbeat)
		if err != nil {
			return err
		}
		c.take(r)
	}
}

func (c *Client) take(r reply) {
	if r.View == nil {
		return
	}
	c.heartbeat = min(max(r.Heartbeat, MinSilence/silentHeartbeats), MaxSilence/silentHeartbeats)
	c.mu.Lock()
	defer c.mu.Unlock()
	// A manager that has lost its directory waits for everyone again, but this node is running.
	if c.view.Started {
		r.View.Started, r.View.Missing = true, 0
	}
	if !r.View.Equal(c.view) {
		close(c.changed)
		c.view, c.changed = *r.View, make(chan struct{})
	}
}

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

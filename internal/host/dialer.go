package host

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
)

// The pause before dialling again doubles from minPause. It stays short for a
// peer that is down, which should hear from us as soon as it is back, and grows
// longer for one that is up and turns us away.
const (
	minPause         = 5 * time.Millisecond
	maxDownPause     = 200 * time.Millisecond
	maxRejectedPause = time.Second
	// A connection that is closed sooner than this counts as turned away.
	settled = time.Second
	// When a connection ends, so many dials follow with nothing to send, and each
	// that fails is reported. One report could be undone by the peer's last frames.
	inquests = 4
)

// errRetired means that a peer's goroutine has no more to do.
var errRetired = errors.New("retired")

// run connects whenever there is something to send, until the peer goes unused
// or the Runner stops.
func (p *peer) run() {
	idle := time.NewTicker(p.out.limits.idle)
	defer idle.Stop()
	var down, rejected time.Duration
	for dials := 0; dials > 0 || p.await(idle.C, nil) == nil; {
		lasted, err := p.connection(idle.C)
		p.detach()
		if errors.Is(err, errRetired) || p.out.ctx.Err() != nil {
			return
		}
		dials = p.inquire(dials, lasted)
		switch {
		case lasted >= settled:
			down, rejected = 0, 0
		case reportViolation(p.out.refusals, string(p.address), err) || lasted > 0:
			// Its dialling us must not end this pause, or two nodes that reject
			// each other would take turns for ever.
			down, rejected = 0, doubled(rejected, maxRejectedPause)
			p.pause(rejected, nil)
		default:
			down = doubled(down, maxDownPause)
			p.pause(down, p.alive)
		}
	}
}

// inquire tells a peer whose process has ended from one that only dropped a
// connection. It takes and returns the number of dials that are left for that.
func (p *peer) inquire(dials int, lasted time.Duration) int {
	switch {
	case p.out.gone == nil:
	case lasted == 0 && dials > 0:
		p.out.gone(process.Gone{Addr: p.address})
		return dials - 1
	case lasted >= settled, lasted > 0 && dials == 0:
		return inquests
	}
	return 0
}

func doubled(pause, limit time.Duration) time.Duration { return min(max(2*pause, minPause), limit) }

func (p *peer) pause(d time.Duration, cutShort <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-cutShort:
	case <-p.out.closing:
	}
}

// await returns nil once there is something to send.
func (p *peer) await(idle <-chan time.Time, closed <-chan struct{}) error {
	for !p.waiting() {
		select {
		case <-p.work:
		case <-closed:
			return net.ErrClosed
		case <-idle:
			if p.out.retire(p) {
				return errRetired
			}
		case <-p.out.closing:
			if !p.waiting() {
				return errRetired
			}
		}
	}
	return nil
}

// connection dials, and sends for as long as it can. It returns how long that
// was, which is zero if handshakes were never exchanged.
func (p *peer) connection(idle <-chan time.Time) (lasted time.Duration, err error) {
	dialling, cancel := context.WithTimeout(p.out.ctx, p.out.limits.handshake)
	conn, err := p.out.dial(dialling, string(p.address))
	cancel()
	if err != nil {
		return 0, err
	}
	ctx, end := context.WithCancel(p.out.ctx)
	defer end()
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	var socket syscall.RawConn
	if direct, ok := conn.(syscall.Conn); ok {
		if socket, err = direct.SyscallConn(); err != nil {
			return 0, err
		}
		limitRetransmission(socket, p.out.limits.stall)
	}
	s, speaks, err := p.open(ctx, conn, end)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	p.attach(socket, s, speaks)
	err = p.drain(conn, s, idle)
	return max(time.Since(began), 1), err
}

// open exchanges handshakes. It returns a sealer if the node has TLS, and the greatest
// version that the other end speaks. Until ctx ends, it then calls end if the other
// member's certificate ceases to be trusted.
func (p *peer) open(ctx context.Context, conn net.Conn, end func()) (*sealer, version.Number, error) {
	if p.out.identity == nil {
		speaks, err := p.shakeHands(conn)
		return nil, speaks, err
	}
	identity := p.out.identity()
	s := newSealer(conn, identity.DialPeer(endpoint.Host(string(p.address))))
	speaks, err := p.shakeHands(s.tls)
	if err != nil {
		return nil, 0, diagnose(err)
	}
	chain := s.tls.ConnectionState().PeerCertificates
	p.out.running.Go(func() {
		if err := pki.AwaitDistrust(ctx, p.out.identity, identity, chain, x509.ExtKeyUsageServerAuth); err != nil {
			p.out.refusals.Report(string(p.address), pki.Explain(err))
			end()
		}
	})
	return s, speaks, nil
}

func (p *peer) shakeHands(conn net.Conn) (version.Number, error) {
	if err := conn.SetDeadline(time.Now().Add(p.out.limits.handshake)); err != nil {
		return 0, err
	}
	if _, err := conn.Write(p.out.self.encode()); err != nil {
		return 0, err
	}
	speaks, err := p.out.self.expectAnswer(bufio.NewReader(conn))
	if err != nil {
		return 0, err
	}
	return speaks, conn.SetDeadline(time.Time{})
}

// drain writes the queue to conn each time that it has something.
func (p *peer) drain(conn net.Conn, s *sealer, idle <-chan time.Time) error {
	// Nothing more comes this way, so a read returns only when the other end has
	// gone. Without it we would learn that from a write, and lose the frame.
	closed := make(chan struct{})
	p.out.running.Go(func() {
		_, _ = conn.Read(make([]byte, 1))
		_ = conn.Close()
		close(closed)
	})
	for {
		if err := p.await(idle, closed); err != nil {
			return err
		}
		rest, queue := p.take()
		size := len(rest) + sizeOf(queue)
		if err := writeAll(conn, net.Buffers{rest}, p.out.limits.stall); err != nil {
			return err
		}
		if err := sealAll(conn, s, queue, p.out.limits.stall); err != nil {
			return err
		}
		p.meter.sent.Add(uint64(size - len(rest)))
		p.sent(size)
	}
}

// sealAll writes the queue through s, a buffer's worth at a time.
func sealAll(conn net.Conn, s *sealer, queue net.Buffers, stall time.Duration) error {
	if s == nil {
		return writeAll(conn, queue, stall)
	}
	for len(queue) > 0 {
		n, _ := queue.Read(s.gathered[:]) // the only error is the end of the queue
		records, err := s.seal(s.gathered[:n])
		if err == nil {
			err = writeAll(conn, net.Buffers{records}, stall)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeAll gives up on a connection that stalls, but not on one that is slow.
func writeAll(conn net.Conn, buffers net.Buffers, stall time.Duration) error {
	if sizeOf(buffers) == 0 {
		return nil
	}
	if c, ok := conn.(*foreignConn); ok {
		return c.writeAll(buffers, stall)
	}
	for {
		if err := conn.SetWriteDeadline(time.Now().Add(stall)); err != nil {
			return err
		}
		written, err := buffers.WriteTo(conn)
		if err == nil {
			return conn.SetWriteDeadline(time.Time{}) // or it would fail the loop's writes
		}
		if written == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

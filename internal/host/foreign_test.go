package host

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// A scrambler is a tunnel that embeds its socket, and changes every byte.
type scrambler struct{ *net.TCPConn }

func scramble(p []byte) []byte {
	for i := range p {
		p[i] ^= 0x55
	}
	return p
}

func (s scrambler) Read(p []byte) (int, error) {
	n, err := s.TCPConn.Read(p)
	return len(scramble(p[:n])), err
}

func (s scrambler) Write(p []byte) (int, error) {
	return s.TCPConn.Write(scramble(append([]byte(nil), p...)))
}

// timeless has no deadlines, as a channel of SSH has none.
type timeless struct{ scrambler }

func (timeless) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (timeless) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (timeless) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

type scramblingListener struct{ net.Listener }

func (l scramblingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return scrambler{conn.(*net.TCPConn)}, nil
}

func tunnelled(cfg *Config, _ *limits) {
	cfg.Listeners[0] = scramblingListener{cfg.Listeners[0]}
	cfg.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dialAddress(ctx, address)
		if err != nil {
			return nil, err
		}
		return timeless{scrambler{conn.(*net.TCPConn)}}, nil
	}
}

func TestFramesArriveWholeAndInOrderThroughATunnel(t *testing.T) {
	testFramesArrive(t, startNode(t, tunnelled), startNode(t, tunnelled))
	ca := newAuthority(t)
	testFramesArrive(t, startNode(t, tunnelled, ca.member("a")), startNode(t, tunnelled, ca.member("b")))
}

func TestABareSocketOfTheUsersIsWrittenToDirectly(t *testing.T) {
	conn, err := foreign(dialAddress)(t.Context(), string(addressOf(listenAt(t, "127.0.0.1:0"))))
	must(t, err)
	if _, bare := conn.(*net.TCPConn); !bare {
		t.Errorf("it has become a %T", conn)
	}
	must(t, conn.Close())
}

func TestAForeignConnectionThatHangsIsClosed(t *testing.T) {
	for _, when := range []string{"in the handshake", "in a frame"} {
		t.Run(when, func(t *testing.T) {
			ends := make(chan net.Conn, 1)
			closed := make(chan struct{})
			n := startNode(t, func(cfg *Config, lim *limits) {
				if lim.stall = 10 * time.Millisecond; when == "in the handshake" {
					lim.handshake = 10 * time.Millisecond
				}
				cfg.Dial = func(context.Context, string) (net.Conn, error) {
					near, far := net.Pipe()
					ends <- far
					return announcing{near, closed}, nil
				}
			})
			n.send("127.0.0.1:1", "never read")
			if far := receive(t, ends); when == "in a frame" {
				answer(t, far)
			}
			receive(t, closed)
		})
	}
}

// announcing panics if it is closed twice.
type announcing struct {
	net.Conn
	closed chan struct{}
}

func (c announcing) Close() error {
	close(c.closed)
	return c.Conn.Close()
}

func TestTheFailureOfAForeignConnectionIsNotBlamedOnThePeer(t *testing.T) {
	near, _ := net.Pipe()
	conn := &foreignConn{Conn: near}
	must(t, conn.Close())
	_, readErr := conn.Read(make([]byte, 1))
	_, writeErr := conn.Write([]byte("x"))
	for _, err := range []error{readErr, writeErr} {
		if !errors.Is(diagnose(err), io.ErrClosedPipe) {
			t.Errorf("%v is taken for %#v", err, diagnose(err))
		}
	}
}

func TestADialerThatReturnsNothingIsReported(t *testing.T) {
	n := startNode(t, func(cfg *Config, _ *limits) {
		cfg.Dial = func(context.Context, string) (net.Conn, error) { return nil, nil }
	})
	n.send("127.0.0.1:1", "x")
	eventually(t, "a line in the log", func() bool { return strings.Contains(n.log.String(), "neither a connection nor an error") })
}

package host

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const waitTimeout = testkit.Timeout

const testProtocol = "toy/1"

// An action is an event that the toy process runs on the loop.
type action func(now process.Time, out *process.Effects)

// A toy runs the actions that it is given, and outputs every other event. It
// hangs up on the frame "unwelcome", and outputs "woke" at the time in wake.
type toy struct{ wake process.Time }

func (*toy) Handle(now process.Time, event process.Event, out *process.Effects) {
	if act, ok := event.(action); ok {
		act(now, out)
		return
	}
	if message, ok := event.(process.Message); ok && string(message.Frame) == "unwelcome" {
		out.Hangups = append(out.Hangups, process.Hangup{Link: message.Link, Reason: "it is of another cluster"})
	}
	out.Output(event)
}

func (p *toy) Flush(now process.Time, out *process.Effects) process.Time {
	if now >= p.wake {
		p.wake = process.Never
		out.Output("woke")
	}
	return p.wake
}

// A node is a toy, running on a loopback port.
type node struct {
	*Runner
	t       *testing.T
	toy     *toy
	address process.Address
	outputs chan any
	log     *logBuffer
}

type option func(*Config, *limits)

func startNode(t *testing.T, options ...option) *node {
	return startNodeAt(t, "127.0.0.1:0", options...)
}

func startNodeAt(t *testing.T, address process.Address, options ...option) *node {
	t.Helper()
	listener := listenAt(t, address)
	n := &node{
		t: t, toy: &toy{wake: process.Never}, address: addressOf(listener),
		outputs: make(chan any, 1<<14), log: &logBuffer{},
	}
	cfg := Config{
		Process: n.toy, Listeners: []net.Listener{listener}, Address: n.address, Protocol: testProtocol,
		Logger: slog.New(slog.NewTextHandler(n.log, nil)),
		Output: func(value any) { n.outputs <- value },
	}
	lim := defaultLimits()
	for _, apply := range options {
		apply(&cfg, &lim)
	}
	n.Runner = start(cfg, lim)
	t.Cleanup(n.stop)
	return n
}

func (n *node) stop() {
	n.Stop()
	receive(n.t, n.Done())
}

// do runs fn on the loop, and returns once its effects have been carried out.
func (n *node) do(fn func(*process.Effects)) {
	n.t.Helper()
	done := make(chan struct{})
	must(n.t, n.Submit(n.t.Context(), action(func(_ process.Time, out *process.Effects) {
		fn(out)
		out.Run(process.LaneChores, func(process.Disk) process.Event {
			return action(func(process.Time, *process.Effects) { close(done) })
		})
	})))
	receive(n.t, done)
}

// block holds up the loop, with an empty mailbox, until release is called.
func (n *node) block() (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	must(n.t, n.Submit(n.t.Context(), action(func(process.Time, *process.Effects) {
		close(entered)
		<-released
	})))
	receive(n.t, entered)
	release = sync.OnceFunc(func() { close(released) })
	n.t.Cleanup(release)
	return release
}

func (n *node) send(to process.Address, frame string) {
	n.t.Helper()
	n.do(func(out *process.Effects) { out.Send(to, []byte(frame)) })
}

func (n *node) expect(want ...any) {
	n.t.Helper()
	for _, w := range want {
		got := receive(n.t, n.outputs)
		if message, ok := got.(process.Message); ok {
			got = string(message.Frame)
		}
		if got != w {
			n.t.Fatalf("output is %v, want %v", got, w)
		}
	}
}

// peerState describes the queue and connection for an address, if it has any.
func (n *node) peerState(address process.Address) (known, connected bool, unsent int) {
	n.outbound.mu.Lock()
	defer n.outbound.mu.Unlock()
	p, ok := n.outbound.peers[address]
	if !ok {
		return false, false, 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return true, p.linked, p.unsent
}

type logBuffer struct{ testkit.Log }

func (l *logBuffer) expectOneLine(t *testing.T, containing string) {
	t.Helper()
	if got := l.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, containing) {
		t.Fatalf("want one line with %q, but the log is:\n%s", containing, got)
	}
}

func listenAt(t *testing.T, address process.Address) *net.TCPListener {
	t.Helper()
	listener, err := net.Listen("tcp", string(address))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.(*net.TCPListener)
}

func addressOf(listener net.Listener) process.Address {
	return process.Address(listener.Addr().String())
}

var testHandshake = handshake{protocol: testProtocol, address: "test"}

// dial connects to a node and writes some bytes.
func dial(t *testing.T, to process.Address, parts ...[]byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", string(to))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(waitTimeout)))
	_, err = conn.Write(bytes.Join(parts, nil))
	must(t, err)
	return conn
}

// accept plays the listening side of a handshake.
func accept(t *testing.T, listener *net.TCPListener) (net.Conn, *bufio.Reader) {
	t.Helper()
	must(t, listener.SetDeadline(time.Now().Add(waitTimeout)))
	conn, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn, answer(t, conn)
}

func answer(t *testing.T, conn net.Conn) *bufio.Reader {
	t.Helper()
	must(t, conn.SetDeadline(time.Now().Add(waitTimeout)))
	r := bufio.NewReader(conn)
	_, err := testHandshake.expect(r)
	must(t, err)
	_, err = conn.Write(testHandshake.encode())
	must(t, err)
	return r
}

func frameOf(payload string) []byte {
	return append(appendHeader(nil, [][]byte{[]byte(payload)}), payload...)
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

var (
	must       = testkit.Must
	eventually = testkit.Eventually
)

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(waitTimeout):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

package meshhost

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/testing/testkit"
)

func tcpSocket(t *testing.T) (net.Listener, process.Address) {
	listener := testkit.Listen(t)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, process.Address(listener.Addr().String())
}

func connect(t *testing.T, addr process.Address, data string) net.Conn {
	conn, err := net.Dial("tcp", string(addr))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, data)
	must(t, err)
	return conn
}

// readToEnd takes a connection as an ENC28J60 shield does: whole, once it closes.
func readToEnd(t *testing.T, listener net.Listener) string {
	conn, err := listener.Accept()
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
	data, err := io.ReadAll(conn)
	must(t, err)
	return string(data)
}

func TestEachFrameHasItsOwnConnection(t *testing.T) {
	shield, addr := tcpSocket(t)
	a := startStation(t, Lines(nil, waitLimit), addr)
	a.send(addr, get)
	a.send(addr, res)
	for _, want := range []string{get, res} {
		if got := readToEnd(t, shield); got != want {
			t.Errorf("a connection carried %q, want %q", got, want)
		}
	}
}

func TestFramesKeepTheirOrder(t *testing.T) {
	listener, addr := tcpSocket(t)
	a, b := startStation(t, Lines(nil, waitLimit), addr), startStation(t, Lines(listener, waitLimit))
	numbered := func(i int) string { return fmt.Sprintf("__0_PUT_%03d_000_000", i) }
	for range 10 {
		for i := range queueLength {
			a.send(addr, numbered(i))
		}
		for i := range queueLength {
			b.expect(numbered(i))
		}
	}
}

func TestStalledNeighbourDelaysNobody(t *testing.T) {
	_, stalled := tcpSocket(t) // which never accepts
	listener, addr := tcpSocket(t)
	a, b := startStation(t, Lines(nil, time.Hour), stalled, addr), startStation(t, Lines(listener, waitLimit))
	const frames = 3 * queueLength
	for range frames {
		a.send(stalled, get)
		a.send(addr, res)
		b.expect(res)
	}
	if got, least := a.Counters().Unsent, uint64(frames-queueLength-1); got < least {
		t.Errorf("%d frames were dropped, want at least %d", got, least)
	}
}

func TestFrameForDeadNeighbourIsDropped(t *testing.T) {
	listener, addr := tcpSocket(t)
	must(t, listener.Close())
	a := startStation(t, Lines(nil, 300*time.Millisecond), addr)
	eventually(t, "frames are given up", func() bool {
		a.send(addr, get)
		return a.logged("cannot reach") > 0 && a.Counters().Unsent > 2
	})
	if a.Counters().Sent != 0 || a.logged("cannot reach") != 1 {
		t.Errorf("counted %+v, and logged %d failures", a.Counters(), a.logged("cannot reach"))
	}
}

func TestRefusedDialIsTriedAgain(t *testing.T) {
	listener, addr := tcpSocket(t)
	must(t, listener.Close())
	const between = 30 * time.Millisecond
	began := time.Now()
	if _, err := dial(t.Context(), string(addr), between); err == nil {
		t.Fatal("connected to a closed port")
	}
	if took := time.Since(began); took < (sendAttempts-1)*between {
		t.Errorf("gave up after %v, too soon for %d attempts", took, sendAttempts)
	}
}

func TestShortFramesAreGivenUp(t *testing.T) {
	t.Parallel()
	listener, addr := tcpSocket(t)
	a := startStation(t, Lines(listener, waitLimit))
	must(t, connect(t, addr, get[:18]).Close())
	must(t, connect(t, addr, "GET / HTTP/1.0\r\n\r\n").Close())
	connect(t, addr, get[:5]) // and left open
	slow := connect(t, addr, res[:9])
	_, err := io.WriteString(slow, res[9:]+"\r\n")
	must(t, err)
	a.expect(res)
	eventually(t, "all three are counted", func() bool { return a.Counters() == Counters{Received: 1, Garbled: 3} })
}

func TestIdleConnectionsCannotShutNeighboursOut(t *testing.T) {
	listener, addr := tcpSocket(t)
	a := startStation(t, Lines(listener, waitLimit))
	for range 2 * maxInbound {
		connect(t, addr, "")
	}
	connect(t, addr, get)
	a.expect(get)
}

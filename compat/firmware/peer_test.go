package firmware

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A peer is a neighbour of the board, played by the test.
type peer struct {
	t     *testing.T
	id    int
	say   func(bytes string)
	heard chan string
}

func newPeer(t *testing.T, id int) *peer { return &peer{t: t, id: id, heard: make(chan string, 1000)} }

func serialPeer(t *testing.T, id int, device string) *peer {
	line, err := os.OpenFile(device, os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	t.Cleanup(func() { _ = line.Close() })
	p := newPeer(t, id)
	p.say = func(bytes string) {
		_, err := line.WriteString(bytes)
		must(t, err)
	}
	go func() {
		for {
			frame := make([]byte, len("__0_GET_000_000_000"))
			if _, err := io.ReadFull(line, frame); err != nil {
				return
			}
			p.heard <- string(frame)
		}
	}()
	return p
}

// tcpPeer hears all that a connection carried, once the board has closed it.
func tcpPeer(t *testing.T, first, id, board int) *peer {
	listener, err := net.Listen("tcp", addressOf(first, id))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := newPeer(t, id)
	p.say = func(bytes string) {
		conn, err := net.Dial("tcp", addressOf(first, board))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(waitTimeout)))
		_, err = io.WriteString(conn, bytes)
		must(t, err)
		// This end stays open, so the board has to give up by itself on a short frame,
		// and on a graceful close.
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Fatalf("the board never hung up after %q", bytes)
		}
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			all, _ := io.ReadAll(conn)
			_ = conn.Close()
			p.heard <- string(all)
		}
	}()
	return p
}

func (p *peer) send(kind string, c colour) {
	p.say(fmt.Sprintf("__%d_%s_%03d_%03d_%03d", p.id, kind, c[0], c[1], c[2]))
}

func (p *peer) next() string {
	p.t.Helper()
	select {
	case frame := <-p.heard:
		return frame
	case <-time.After(waitTimeout):
		p.t.Fatalf("node %d heard nothing", p.id)
		return ""
	}
}

func (p *peer) expect(want string) {
	p.t.Helper()
	if got := p.next(); got != want {
		p.t.Fatalf("node %d heard %q, want %q", p.id, got, want)
	}
}

// nextPUT returns the colour of the next frame, which must be a PUT.
func (p *peer) nextPUT() (c colour) {
	p.t.Helper()
	var from int
	_, err := fmt.Sscanf(p.next(), "__%1d_PUT_%3d_%3d_%3d", &from, &c[0], &c[1], &c[2])
	must(p.t, err)
	return c
}

// lock asks until the board is free, declining any exchange that it starts
// meanwhile, and returns its RES. No other neighbour may speak.
func (p *peer) lock() string {
	p.t.Helper()
	p.send("GET", colour{})
	for {
		switch frame := p.next(); {
		case strings.Contains(frame, "_RES_"):
			return frame
		case strings.Contains(frame, "_GET_"):
			p.send("OCU", colour{})
		case strings.Contains(frame, "_OCU_"):
			p.send("GET", colour{})
		}
	}
}

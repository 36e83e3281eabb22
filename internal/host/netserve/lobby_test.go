package netserve

import (
	"net"
	"slices"
	"testing"
)

// A caller is a connection from some host, of which only closing is recorded.
type caller struct {
	net.Conn
	ip     byte
	closed bool
}

func (c *caller) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IP{127, 0, 0, c.ip}} }

func (c *caller) Close() error { c.closed = true; return nil }

func TestFullLobbyCostsTheBusiestHost(t *testing.T) {
	l := Lobby{Limit: 3, ByHost: true}
	callers := []*caller{{ip: 1}, {ip: 2}, {ip: 2}, {ip: 2}, {ip: 3}}
	var closed []bool
	for _, c := range callers {
		l.Enter(c)
	}
	for _, c := range callers {
		closed = append(closed, c.closed)
		l.Leave(c)
	}
	if !slices.Equal(closed, []bool{false, true, true, false, false}) || len(l.waiting)+len(l.perHost) > 0 {
		t.Fatalf("closed %v, and kept %v", closed, l.perHost)
	}
}

func TestAFullLobbyLosesItsOldest(t *testing.T) {
	l := Lobby{Limit: 3}
	callers := []*caller{{ip: 1}, {ip: 1}, {ip: 2}, {ip: 2}, {ip: 2}}
	closed := func() (all []bool) {
		for _, c := range callers {
			all = append(all, c.closed)
		}
		return all
	}
	l.Enter(callers[0])
	l.Leave(callers[0])
	for _, c := range callers[1:] {
		l.Enter(c)
	}
	if !slices.Equal(closed(), []bool{false, true, false, false, false}) || len(l.waiting) != l.Limit {
		t.Fatalf("closed %v, and kept %d", closed(), len(l.waiting))
	}
	if l.Clear(); !slices.Equal(closed(), []bool{false, true, true, true, true}) {
		t.Fatalf("once cleared, closed %v", closed())
	}
}

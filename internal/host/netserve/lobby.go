package netserve

import (
	"crypto/tls"
	"net"
	"slices"
	"sync"
)

// A Lobby holds the connections that have yet to finish a handshake. It turns nobody
// away, or a stranger could keep everyone out by filling it. When it is full, it
// closes the oldest.
type Lobby struct {
	Limit int
	// ByHost makes that the oldest of the host with the most connections here.
	ByHost bool

	mu      sync.Mutex
	waiting []arrival // oldest first
	perHost map[string]int
}

type arrival struct {
	conn net.Conn
	host string // empty unless ByHost
}

// Enter adds conn, and closes another if there are then too many.
func (l *Lobby) Enter(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := arrival{conn: conn}
	if l.ByHost {
		a.host = RemoteHost(conn)
	}
	if l.perHost == nil {
		l.perHost = map[string]int{}
	}
	l.waiting = append(l.waiting, a)
	l.perHost[a.host]++
	if len(l.waiting) > l.Limit {
		l.evict()
	}
}

// Leave takes conn out, if it is still here, and leaves it open.
func (l *Lobby) Leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(conn)
}

// MakeRoom frees a descriptor, if a stranger holds one, for the next to come.
func (l *Lobby) MakeRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.evict()
}

// Clear closes all that are here.
func (l *Lobby) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) > 0 {
		l.evict()
	}
}

func (l *Lobby) evict() {
	if len(l.waiting) == 0 {
		return
	}
	conn := l.waiting[0].conn
	if len(l.perHost) > 1 {
		conn = slices.MaxFunc(l.waiting, func(a, b arrival) int { return l.perHost[a.host] - l.perHost[b.host] }).conn
	}
	l.remove(conn)
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // closing a tls.Conn writes, and so may wait
	}
	_ = conn.Close()
}

func (l *Lobby) remove(conn net.Conn) {
	i := slices.IndexFunc(l.waiting, func(a arrival) bool { return a.conn == conn })
	if i < 0 {
		return
	}
	host := l.waiting[i].host
	l.waiting = slices.Delete(l.waiting, i, i+1)
	if l.perHost[host]--; l.perHost[host] == 0 {
		delete(l.perHost, host)
	}
}

package host

import (
	"net"
	"slices"
	"sync"
)

// A lobby holds the connections that have yet to greet, or to prove a name. It turns nobody
// away, or a stranger could keep the members out by filling it. When it is full,
// the host with the most connections there loses its oldest.
type lobby struct {
	limit int

	mu      sync.Mutex
	waiting []arrival // oldest first
	perHost map[string]int
}

type arrival struct {
	conn net.Conn
	host string
}

func (l *lobby) enter(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	host := remoteHost(conn)
	l.waiting = append(l.waiting, arrival{conn, host})
	l.perHost[host]++
	if len(l.waiting) > l.limit {
		l.evict()
	}
}

// makeRoom frees a descriptor, if a stranger holds one, for a member's next try.
func (l *lobby) makeRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.evict()
}

func (l *lobby) evict() {
	if len(l.waiting) > 0 {
		first := slices.MaxFunc(l.waiting, func(a, b arrival) int { return l.perHost[a.host] - l.perHost[b.host] })
		l.remove(first.conn)
		_ = first.conn.Close()
	}
}

func (l *lobby) leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(conn)
}

func (l *lobby) remove(conn net.Conn) {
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

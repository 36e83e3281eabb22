package netserve

import (
	"fmt"
	"net"
	"syscall"
)

// A Rank says how many of the program's file descriptors a kind of accepted
// connection may take. Each leaves some to the next, and the last to files and dials.
//
// The system gives out the lowest descriptor that is free. So if a connection is kept
// only when its descriptor is below a ceiling, no number of them can hold those above.
// That needs no count, and holds across all the listeners and nodes of a program.
type Rank int

// The ranks. Each is how many eighths of the reserve it must leave alone.
const (
	RankClient  Rank = 8
	RankMonitor Rank = 7 // probes and scrapes
	RankPeer    Rank = 1
)

// The reserve is a third of the limit on open files, up to maxReserve.
const maxReserve = 4096

func (r Rank) ceiling(limit int) int { return limit - min(limit/3, maxReserve)*int(r)/8 }

// check returns why a connection that has just been accepted must be closed, if it must.
func (r Rank) check(conn net.Conn) error {
	limit := descriptorLimit()
	if descriptorOf(conn) < r.ceiling(limit) {
		return nil
	}
	return fmt.Errorf("%d of the program's %d file descriptors are in use, and the rest are kept for its own work; "+
		"raise the limit on open files (ulimit -n, or LimitNOFILE)", r.ceiling(limit), limit)
}

// descriptorOf returns -1 for a connection that shows none.
func descriptorOf(conn net.Conn) int {
	descriptor := -1
	switch c := conn.(type) {
	case interface{ NetConn() net.Conn }:
		return descriptorOf(c.NetConn())
	case syscall.Conn:
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { descriptor = int(fd) }) // a closed connection has none
		}
	}
	return descriptor
}

// Guard returns a listener that closes and reports the connections that r does not admit.
func (r Rank) Guard(l net.Listener, refusals *Refusals) net.Listener { return guard{l, r, refusals} }

type guard struct {
	net.Listener
	rank     Rank
	refusals *Refusals
}

func (g guard) Accept() (net.Conn, error) {
	for {
		conn, err := g.Listener.Accept()
		if err != nil || g.refusals.Admit(g.rank, conn) {
			return conn, err
		}
	}
}

// Admit reports whether rank admits conn. If not, it closes conn and logs why.
func (r *Refusals) Admit(rank Rank, conn net.Conn) bool {
	err := rank.check(conn)
	if err != nil {
		r.Report("any", err.Error())
		_ = conn.Close()
	}
	return err == nil
}

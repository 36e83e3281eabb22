package admission

import (
	"errors"

	"github.com/synod/synod/internal/kv/calls"
)

// The refusals of a gate, besides the cause of a quarantine.
var (
	ErrNoLeader = errors.New("there is no leader")
	ErrTooMany  = errors.New("too many requests are in progress")
)

// A Class is a kind of request that has an allowance of its own.
type Class int

// The classes.
const (
	Call Class = iota
	Stream
	// KeepAlive is a stream that renews leases.
	KeepAlive
	// Waiter is a call that waits for its turn at a lock or an election.
	Waiter
	// Classes is their number.
	Classes
)

// A Load is some requests, by their number and total size.
type Load struct{ Count, Bytes int }

// A Request is a call or a stream, as far as admission goes.
type Request struct {
	Class Class
	Bytes int
	// Diagnostic says that it gives out nothing of the keys or leases, and is served in quarantine.
	Diagnostic bool
	// NeedsLeader, unless nil, reports whether its client would rather try another member than
	// wait for an election. It is asked only while there is no leader.
	NeedsLeader func() bool
}

// A Gate admits the requests of one front end.
type Gate struct {
	limits [Classes]Load

	lock calls.Locker
	load [Classes]Load
}

// NewGate returns a gate with a limit for each class.
func NewGate(limits [Classes]Load, lock calls.Locker) *Gate { return &Gate{limits: limits, lock: lock} }

// Serve returns a refusal, or else runs handle and returns its error.
func (g *Gate) Serve(r Request, member calls.Status, handle func() error) error {
	switch {
	case !member.HasLeader && r.NeedsLeader != nil && r.NeedsLeader():
		return ErrNoLeader
	case member.Quarantine != nil && !r.Diagnostic:
		return member.Quarantine
	case !g.Take(r.Class, r.Bytes):
		return ErrTooMany
	}
	defer g.GiveBack(r.Class, r.Bytes)
	return handle()
}

// Take counts one more request in progress, and reports true, if that fits.
func (g *Gate) Take(class Class, bytes int) bool {
	g.lock.Lock()
	defer g.lock.Unlock()
	load, limit := &g.load[class], g.limits[class]
	if load.Count >= limit.Count || load.Bytes+bytes > limit.Bytes {
		return false
	}
	load.Count, load.Bytes = load.Count+1, load.Bytes+bytes
	return true
}

// GiveBack undoes a Take that has reported true.
func (g *Gate) GiveBack(class Class, bytes int) {
	g.lock.Lock()
	defer g.lock.Unlock()
	g.load[class].Count--
	g.load[class].Bytes -= bytes
}

// InProgress returns the requests of a class that are being served.
func (g *Gate) InProgress(class Class) Load {
	g.lock.Lock()
	defer g.lock.Unlock()
	return g.load[class]
}

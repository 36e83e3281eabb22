package host

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A guestList keeps each certified name to its share of the connections, of the
// addresses that this node sends to, and of the mailbox.
type guestList struct {
	limits  limits
	sendsTo func(process.Address) bool

	mu     sync.Mutex // taken before outbound's
	guests map[string]*guest
}

// A guest outlasts its connections, so that dialling again gains it nothing.
type guest struct {
	share  quota
	visits []*visit // oldest first
	// claimed says when each address that it gave was last on a connection.
	claimed map[process.Address]time.Time
}

// A visit is one connection of a guest.
type visit struct {
	address process.Address
	end     func()
}

// enter admits a connection, and returns the sender's share of the mailbox. The
// newest connection wins, since an old one may be all that is left of a crash.
func (l *guestList) enter(name string, v *visit) (*quota, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	g := l.guests[name]
	if g == nil {
		if len(l.guests) >= l.limits.names {
			maps.DeleteFunc(l.guests, func(_ string, g *guest) bool { return l.addressesHeld(g) == 0 })
		}
		if len(l.guests) >= l.limits.names {
			return nil, violation(fmt.Sprintf("%d other names are connected already", l.limits.names))
		}
		g = &guest{share: quota{limit: l.limits.share}, claimed: map[process.Address]time.Time{}}
		l.guests[name] = g
	}
	if _, known := g.claimed[v.address]; !known && l.addressesHeld(g) >= l.limits.claims {
		return nil, violation(fmt.Sprintf("it has claimed %d other addresses of late", l.limits.claims))
	}
	g.claimed[v.address] = time.Now()
	if len(g.visits) == l.limits.perName {
		g.visits[0].end()
		g.visits = slices.Delete(g.visits, 0, 1)
	}
	g.visits = append(g.visits, v)
	return &g.share, nil
}

func (l *guestList) leave(name string, v *visit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.guests[name]; g != nil && slices.Contains(g.visits, v) {
		g.visits = slices.DeleteFunc(g.visits, func(other *visit) bool { return other == v })
		g.claimed[v.address] = time.Now()
	}
}

// addressesHeld forgets the addresses of g that cost nothing any more, and counts
// the rest. A recent one counts, as the process may be about to answer it.
func (l *guestList) addressesHeld(g *guest) int {
	maps.DeleteFunc(g.claimed, func(address process.Address, at time.Time) bool {
		connected := slices.ContainsFunc(g.visits, func(v *visit) bool { return v.address == address })
		return !connected && time.Since(at) > l.limits.idle && !l.sendsTo(address)
	})
	return len(g.claimed)
}

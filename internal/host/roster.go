package host

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A roster keeps each certified name to its share of the connections, of the
// addresses that this node sends to, and of the mailbox.
type roster struct {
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
func (r *roster) enter(name string, v *visit) (*quota, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.guests[name]
	if g == nil {
		if len(r.guests) >= r.limits.names {
			maps.DeleteFunc(r.guests, func(_ string, g *guest) bool { return r.addressesHeld(g) == 0 })
		}
		if len(r.guests) >= r.limits.names {
			return nil, violation(fmt.Sprintf("%d other names are connected already", r.limits.names))
		}
		g = &guest{share: quota{limit: r.limits.share}, claimed: map[process.Address]time.Time{}}
		r.guests[name] = g
	}
	if _, known := g.claimed[v.address]; !known && r.addressesHeld(g) >= r.limits.claims {
		return nil, violation(fmt.Sprintf("it has claimed %d other addresses of late", r.limits.claims))
	}
	g.claimed[v.address] = time.Now()
	if len(g.visits) == r.limits.perName {
		g.visits[0].end()
		g.visits = slices.Delete(g.visits, 0, 1)
	}
	g.visits = append(g.visits, v)
	return &g.share, nil
}

func (r *roster) leave(name string, v *visit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g := r.guests[name]; g != nil && slices.Contains(g.visits, v) {
		g.visits = slices.DeleteFunc(g.visits, func(other *visit) bool { return other == v })
		g.claimed[v.address] = time.Now()
	}
}

// addressesHeld forgets the addresses of g that cost nothing any more, and counts
// the rest. A recent one counts, as the process may be about to answer it.
func (r *roster) addressesHeld(g *guest) int {
	maps.DeleteFunc(g.claimed, func(address process.Address, at time.Time) bool {
		connected := slices.ContainsFunc(g.visits, func(v *visit) bool { return v.address == address })
		return !connected && time.Since(at) > r.limits.idle && !r.sendsTo(address)
	})
	return len(g.claimed)
}

package replica

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// contacts remembers the addresses of nodes that this member's own log may not
// list yet, such as a leader that joined while it was away.
type contacts struct {
	trust *trust
	heard []engine.Member // oldest first
}

func (c *contacts) note(id engine.NodeID, addr process.Address) {
	contact := engine.Member{ID: id, Addr: addr}
	if slices.Contains(c.heard, contact) {
		return
	}
	// A traitor could claim a neighbour's address in order to have it forgotten.
	c.heard = slices.DeleteFunc(c.heard, func(m engine.Member) bool { return c.trust.same(m.ID, id) || m.Addr == addr && c.trust.believesPeers })
	if len(c.heard) == 2*engine.MaxMembers {
		c.heard = slices.Delete(c.heard, 0, 1)
	}
	c.heard = append(c.heard, contact)
}

// noteHearsay takes an address from a peer's membership. That says where a node is
// meant to be, so it does not displace where one has been heard from.
func (c *contacts) noteHearsay(member engine.Member) {
	known := func(m engine.Member) bool { return m.ID == member.ID || m.Addr == member.Addr }
	if !slices.ContainsFunc(c.heard, known) {
		c.note(member.ID, member.Addr)
	}
}

// addressOf prefers where a node was last heard from. One that has been given a new
// address thus goes on serving at the old one until it is restarted. Pings go to both.
func (c *contacts) addressOf(id engine.NodeID, m engine.Membership) (process.Address, bool) {
	sources := [...][]engine.Member{c.heard, m.Voters, m.Learners, m.Outgoing}
	if !c.trust.believesPeers {
		sources[0], sources[3] = m.Voters, c.heard
	}
	for _, members := range sources {
		for _, member := range members {
			if c.trust.same(member.ID, id) && id != 0 {
				return member.Addr, true
			}
		}
	}
	return "", false
}

// everyAddress returns every other place where the cluster might be found.
func (r *Replica) everyAddress() []process.Address {
	var addrs []process.Address
	for _, p := range r.cfg.Peers {
		addrs = append(addrs, p.Addr)
	}
	for _, m := range []engine.Membership{r.status.Membership, r.identity.Known, {Learners: r.contacts.heard}} {
		for member := range m.All() {
			addrs = append(addrs, member.Addr)
		}
	}
	slices.Sort(addrs)
	return slices.DeleteFunc(slices.Compact(addrs), func(a process.Address) bool { return a == r.cfg.Self.Addr })
}

package replica

import (
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// contacts remembers the addresses of nodes that this member's own log may not
// list yet, such as a leader that joined while it was away. Oldest first.
type contacts []engine.Member

func (r *Replica) noteContact(id engine.NodeID, addr process.Address) {
	c, contact := &r.admission.contacts, engine.Member{ID: id, Addr: addr}
	if slices.Contains(*c, contact) {
		return
	}
	// A traitor could claim a neighbour's address in order to have it forgotten.
	*c = slices.DeleteFunc(*c, func(m engine.Member) bool { return r.trust.same(m.ID, id) || m.Addr == addr && r.trust.believesPeers })
	if len(*c) == 2*engine.MaxMembers {
		*c = slices.Delete(*c, 0, 1)
	}
	*c = append(*c, contact)
}

// noteHearsay takes an address from a peer's membership. That says where a node is
// meant to be, so it does not displace where one has been heard from.
func (r *Replica) noteHearsay(member engine.Member) {
	known := func(m engine.Member) bool { return m.ID == member.ID || m.Addr == member.Addr }
	if !slices.ContainsFunc(r.admission.contacts, known) {
		r.noteContact(member.ID, member.Addr)
	}
}

// addressOf prefers where a node was last heard from. One that has been given a new
// address thus goes on serving at the old one until it is restarted. Pings go to both.
func (r *Replica) addressOf(id engine.NodeID) (process.Address, bool) {
	m := r.status.Membership
	sources := [...][]engine.Member{r.admission.contacts, m.Voters, m.Learners, m.Outgoing}
	if !r.trust.believesPeers {
		sources[0], sources[3] = m.Voters, r.admission.contacts
	}
	for _, members := range sources {
		for _, member := range members {
			if r.trust.same(member.ID, id) && id != 0 {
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
	for _, m := range []engine.Membership{r.status.Membership, r.identity.Known, {Learners: r.admission.contacts}} {
		for member := range m.All() {
			addrs = append(addrs, member.Addr)
		}
	}
	slices.Sort(addrs)
	return slices.DeleteFunc(slices.Compact(addrs), func(a process.Address) bool { return a == r.cfg.Self.Addr })
}

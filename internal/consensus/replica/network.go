package replica

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
)

// An envelope is what comes with every frame.
type envelope struct {
	cluster uint64 // zero from a blank member
	from    engine.NodeID
	to      engine.NodeID // zero in a join request that is for whoever is there
	addr    process.Address
	// name and key are those of the sender's certificate, if it showed one.
	name string
	key  []byte
}

// network sends a member's frames, and knows where its peers are.
type network struct {
	*core
	// mayPass reports whether a frame that presumes one history may go to a node.
	mayPass func(process.Address, engine.NodeID) bool

	// heard has the addresses of nodes that this member's own log may not list yet, such
	// as a leader that joined while it was away. The oldest is first.
	heard []engine.Member
}

func (n *network) send(to engine.NodeID, f frame) {
	if addr, ok := n.addressOf(to); ok {
		n.sendTo(addr, to, f)
	}
}

func (n *network) sendTo(addr process.Address, to engine.NodeID, f frame) {
	if presumesHistory(f) && !n.mayPass(addr, to) {
		return
	}
	parts := encodeFrame(envelope{cluster: n.identity.Cluster, from: n.identity.ID, to: to}, f)
	send := process.Send{To: addr, Parts: parts, Urgent: isUrgent(f)}
	switch f.(type) {
	case announce, relay, historyCheck, resultsQuestion, resultsAnswer: // the first release does not know these
		send.Needs = version.V2
	}
	if n.isSoleFounder() { // its links let older releases in, for the sake of rivals.ask alone
		send.Needs = max(send.Needs, n.identity.Version)
	}
	n.Out.Sends = append(n.Out.Sends, send)
}

// sendAs sends a frame under another envelope than this member's own.
func (n *network) sendAs(e envelope, f frame, addrs ...process.Address) {
	parts := encodeFrame(e, f)
	for _, addr := range addrs {
		n.Out.Sends = append(n.Out.Sends, process.Send{To: addr, Parts: parts, Urgent: true})
	}
}

// sendToMembers sends a frame to every other member that has started.
func (n *network) sendToMembers(f frame) {
	for member := range n.applied.Membership.All() {
		if member.ID == 0 || member.Name == n.identity.Name {
			continue
		}
		n.sendTo(member.Addr, member.ID, f)
		// One that has been given a new address may be at either, and may be unable
		// to say which, if it has a wrong one for this member.
		if addr, ok := n.addressOf(member.ID); ok && addr != member.Addr {
			n.sendTo(addr, member.ID, f)
		}
	}
}

// askLeader sends a request to the leader, or if that is this member, has it taken at once.
func askLeader[F frame](n *network, request F, take func(F)) {
	if n.leads() {
		take(request)
	} else {
		n.send(n.status.Leader, request)
	}
}

// isUrgent reports whether a frame may overtake those that carry data.
func isUrgent(f frame) bool {
	switch m := f.(type) {
	case enginePacket:
		return m.urgent
	case forward:
		return m.urgent
	case chunk:
		return false
	}
	return true
}

func (n *network) note(id engine.NodeID, addr process.Address) {
	contact := engine.Member{ID: id, Addr: addr}
	if slices.Contains(n.heard, contact) {
		return
	}
	// A traitor could claim a neighbour's address in order to have it forgotten.
	n.heard = slices.DeleteFunc(n.heard, func(m engine.Member) bool { return n.trust.same(m.ID, id) || m.Addr == addr && n.trust.believesPeers })
	if len(n.heard) == 2*engine.MaxMembers {
		n.heard = slices.Delete(n.heard, 0, 1)
	}
	n.heard = append(n.heard, contact)
}

// noteHearsay takes an address from a peer's membership. That says where a node is
// meant to be, so it does not displace where one has been heard from.
func (n *network) noteHearsay(member engine.Member) {
	known := func(m engine.Member) bool { return m.ID == member.ID || m.Addr == member.Addr }
	if !slices.ContainsFunc(n.heard, known) {
		n.note(member.ID, member.Addr)
	}
}

// addressOf prefers where a node was last heard from. One that has been given a new
// address thus goes on serving at the old one until it is restarted. Pings go to both.
func (n *network) addressOf(id engine.NodeID) (process.Address, bool) {
	m := &n.status.Membership
	sources := [...][]engine.Member{n.heard, m.Voters, m.Learners, m.Outgoing}
	if !n.trust.believesPeers {
		sources[0], sources[3] = m.Voters, n.heard
	}
	for _, members := range sources {
		for _, member := range members {
			if n.trust.same(member.ID, id) && id != 0 {
				return member.Addr, true
			}
		}
	}
	return "", false
}

// askToJoin sends a join request to every other place where the cluster might be found.
func (n *network) askToJoin(request joinRequest) {
	addrs := lists.Map(n.cfg.Peers, func(p Peer) process.Address { return p.Addr })
	for _, m := range []engine.Membership{n.status.Membership, n.identity.Known, {Learners: n.heard}} {
		for member := range m.All() {
			addrs = append(addrs, member.Addr)
		}
	}
	slices.Sort(addrs)
	for _, addr := range slices.Compact(addrs) {
		if addr != n.cfg.Self.Addr {
			n.sendTo(addr, 0, request)
		}
	}
}

package replica

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

func (r *Replica) pollHealth() {
	r.health.Watch(r.applied.listing, r.applied.Membership, r.identity.Name)
	if number, due := r.health.Pulse(r.status.Decided); due {
		r.net.sendToMembers(ping{number: number})
		r.upgrading.reportObjectors()
		r.askForResults()
	}
	r.health.Refresh(r.histories.conflicting, func(id engine.NodeID) (upgrade.Announcement, bool) { return r.upgrading.census.Of(r.trust.node(id)) })
}

func (r *Replica) watchedNode(id engine.NodeID) *health.Peer {
	member, _ := r.trust.find(r.applied.Membership, id)
	return r.health.Named(member.Name)
}

// peerGone acts on the world's hint that a process has ended.
func (r *Replica) peerGone(addr process.Address) {
	if r.phase != running {
		return
	}
	for member := range r.status.Membership.All() {
		if at, _ := r.net.addressOf(member.ID); at == addr && member.ID != 0 {
			r.engine.Gone(r.Now, member.ID)
			r.upgrading.census.Forget(r.trust.node(member.ID))
			r.upgrading.review = true
			if p := r.health.Named(member.Name); p != nil {
				r.health.Lost(p)
			}
		}
	}
}

func (r *Replica) takePing(m ping, e envelope) {
	r.upgrading.noticeNode(e)
	reply := pong{Number: m.number, Epoch: r.status.Epoch, Applied: r.applied.Slot, Stalled: r.diskStalled()}
	if r.cfg.WallClock != nil {
		reply.Wall = uint64(r.cfg.WallClock().UnixNano())
	}
	r.net.sendTo(e.addr, e.from, reply)
	// A peer that is back should not have to wait for the next pulse to count.
	if p := r.watchedNode(e.from); p != nil && !p.Answers && m.number != 0 {
		r.net.sendTo(e.addr, e.from, ping{})
	}
}

func (r *Replica) takePong(m pong, e envelope) {
	if p := r.watchedNode(e.from); p != nil {
		r.health.Answered(p, e.from, health.Pong(m))
		r.horizon.notePeersProgress(r.snapshots.files.Newest.Slot)
	}
}

func (r *Replica) diskStalled() bool {
	return r.log.Stalled(r.cfg.stallTimeout())
}

// tolerance counts the voters that are well, beyond a quorum. One that has lost its
// data, or has another history, is not, until it is readmitted.
func (r *Replica) tolerance() int {
	spare := func(voters []engine.Member) int {
		well := 0
		for _, member := range voters {
			p := r.health.Named(member.Name)
			if member.ID == r.identity.ID && !r.diskStalled() || p.IsWell(member.ID) && !r.histories.peer(member.ID).Conflicts {
				well++
			}
		}
		return well - r.trust.quorum(len(voters))
	}
	m := r.applied.Membership
	if m.Joint() {
		return min(spare(m.Voters), spare(m.Outgoing))
	}
	return spare(m.Voters)
}

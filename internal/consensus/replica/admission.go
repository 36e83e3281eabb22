package replica

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// admission is how a member finds its place in a cluster.
//
// One that is blank, unlisted or leaderless sends a join request to every address it knows,
// and is told the bootstrap record and the membership. If its name is listed under
// another incarnation, or none, the leader makes it a learner. A learner that
// has caught up then takes the place of the voter with its name.
type admission struct {
	*core
	net           *network
	losses        *losses
	sharesHistory func(engine.NodeID) bool
	// removed is told of the membership that leaves this member out, before it halts.
	removed func(engine.Membership)

	requestAt process.Time
	// version is one more than the slot of the leader's membership, as last
	// heard. A join request counts only while that is current, so the delayed join request of
	// a dead incarnation cannot displace a live one.
	version  uint64
	admitted bool // an applied membership has held this incarnation
}

var errOtherCluster = errors.New("it belongs to another cluster")

func (a *admission) pollJoin() {
	pause := a.cfg.HeartbeatInterval
	if _, listed := a.status.Membership.Find(a.identity.ID); listed || a.trust.fixedMembers {
		if pause = a.cfg.ElectionTimeout; a.status.Leader != 0 {
			return
		}
	}
	if a.Every(pause, &a.requestAt) {
		a.net.askToJoin(joinRequest{name: a.identity.Name, version: a.version, empty: a.holdsNothing()})
		a.losses.check(a.identity.Known.Voters)
	}
}

func (a *admission) takeRequest(m joinRequest, e envelope) error {
	if m.token != 0 && m.token != a.identity.Bootstrap.Token {
		return errOtherCluster
	}
	a.lookAtEngine()
	latest := a.status.Membership
	member, listed := latest.Named(m.name)
	listed = listed && member.Addr == e.addr
	_, awaited := unnamedLearner(latest, m.name, e.addr)
	if known, _ := a.identity.Known.Named(m.name); e.cluster == 0 && !listed && !awaited && known.Addr != e.addr && !a.trust.fixedMembers {
		return nil
	}
	a.losses.note(m.name, e.from, m.empty)
	reply := joinResponse{bootstrap: a.identity.Bootstrap, decided: a.identity.Known}
	if a.leads() {
		reply.version = uint64(latest.Since) + 1
	}
	a.net.sendTo(e.addr, e.from, reply)
	if _, known := latest.Find(e.from); listed && !known && e.cluster != 0 && a.leads() && m.version == reply.version {
		member.ID = e.from
		latest.Learners = withMember(latest.Learners, member)
		a.tryMembership(latest)
	}
	return nil
}

// isOf reports whether the response has the bootstrap record of that cluster.
func (m joinResponse) isOf(cluster uint64) bool {
	return cluster != 0 && m.bootstrap.ClusterID() == cluster
}

func (a *admission) takeResponse(m joinResponse, e envelope) error {
	if !m.isOf(e.cluster) {
		return errOtherCluster
	}
	if !a.trust.believesPeers {
		return nil // the rest is one peer's word
	}
	// The version may fall: a new leader can lack the last one's membership.
	if m.version != 0 && m.version != a.version {
		a.version, a.requestAt = m.version, a.Now
	}
	for member := range m.decided.All() {
		a.net.noteHearsay(member)
	}
	if m.decided.Since > a.applied.membership.Since && a.sharesHistory(e.from) {
		a.haltIfRemoved(m.decided)
	}
	return nil
}

// pollReadmission lets a learner replace the lost incarnation of its name.
func (a *admission) pollReadmission() {
	if !a.leads() {
		return
	}
	latest := a.status.Membership
	for _, learner := range latest.Learners {
		if member, _ := latest.Named(learner.Name); member.ID == learner.ID {
			continue
		}
		target := engine.Membership{Voters: withMember(latest.Voters, learner), Learners: without(latest.Learners, learner.Name)}
		if a.tryMembership(target) {
			a.Out.Log(slog.LevelInfo, "readmitting a member that lost its data", "name", learner.Name)
			return
		}
	}
}

func (c *core) tryMembership(target engine.Membership) bool {
	e, ok := c.engine.(engine.Reconfigurer)
	return ok && e.Reconfigure(c.Now, target)
}

// membershipApplied follows a change of the applied membership.
func (a *admission) membershipApplied() {
	m := a.applied.membership
	a.haltIfRemoved(m)
	if _, listed := m.Find(a.identity.ID); listed {
		a.admitted = true
	}
	if m.Since > a.identity.Known.Since && a.phase == running {
		a.identity.Known = m
		a.saveKnown()
	}
}

// saveKnown stores the membership in the identity. Once this incarnation is the
// only one of its name, the files of earlier ones can go.
func (a *admission) saveKnown() {
	saved := a.identity
	member, _ := saved.Known.Named(saved.Name)
	settled := member.ID == saved.ID && !saved.Known.Joint()
	here := a.cfg.Self.Addr
	a.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		if own, _ := saved.Known.Find(saved.ID); own.ID != 0 && own.Addr != here {
			if err := datadir.SaveFormerAddr(disk, saved.ID, here); err != nil {
				return nil, err
			}
		}
		if err := saved.Save(disk); err != nil || !settled {
			return nil, err
		}
		return nil, datadir.RemoveOthers(disk, saved.ID)
	})
}

// haltIfRemoved stops a member that a decided membership has left out.
func (a *admission) haltIfRemoved(decided engine.Membership) {
	_, listed := decided.Find(a.identity.ID)
	_, listedLater := a.status.Membership.Find(a.identity.ID)
	wasMember := a.admitted || engine.Includes(a.identity.Bootstrap.Founders, a.identity.ID)
	if listed || !wasMember || listedLater && a.status.Membership.Since > decided.Since {
		return
	}
	a.removed(decided)
	a.halt(fmt.Errorf("%w; to bring %q back, add it again and start it with an empty directory", ErrRemoved, a.identity.Name))
}

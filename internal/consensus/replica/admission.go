package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// admission is how a running member keeps its place in the cluster, and gives others theirs.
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
	if m.decided.Since > a.applied.Membership.Since && a.sharesHistory(e.from) {
		a.haltIfRemoved(m.decided)
	}
	return nil
}

// pollLearners lets a learner replace the lost incarnation of its name, and promotes one
// that was added to vote. The engine refuses either until the learner has caught up.
func (a *admission) pollLearners() {
	if !a.leads() {
		return
	}
	latest := a.status.Membership
	for _, learner := range latest.Learners {
		if member, _ := latest.Named(learner.Name); member.ID != learner.ID &&
			a.tryMembership(engine.Membership{Voters: withMember(latest.Voters, learner), Learners: without(latest.Learners, learner.Name)}) {
			a.Out.Log(slog.LevelInfo, "readmitting a member that lost its data", "name", learner.Name)
			break
		}
	}
	for _, learner := range latest.Learners {
		if learner.AutoPromote && learner.ID != 0 && a.tryMembership(Change{Voters: []Peer{{Name: learner.Name}}}.goal(latest)) {
			a.Out.Log(slog.LevelInfo, "promoting a member that has caught up", "name", learner.Name)
			break
		}
	}
}

func (c *core) tryMembership(target engine.Membership) bool {
	e, ok := c.engine.(engine.Reconfigurer)
	return ok && e.Reconfigure(c.Now, target)
}

// membershipApplied follows a change of the applied membership.
func (a *admission) membershipApplied() {
	m := a.applied.Membership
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
	save := saved.Save
	if own, _ := saved.Known.Find(saved.ID); own.ID != 0 && own.Addr != a.cfg.Self.Addr {
		save = saved.MovingFrom(a.cfg.Self.Addr)
	}
	a.Do(process.LaneChores, func(disk process.Disk) error {
		if err := save(disk); err != nil || !settled {
			return err
		}
		return datadir.RemoveOthers(disk, saved.ID)
	}, nil)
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

// nameNewcomer gives a learner that was added for an address the name of the node that
// asks to join from there. Until a node has taken the place, a later join request can correct that.
func (a *admission) nameNewcomer(m joinRequest, e envelope) {
	if !a.leads() || m.token != 0 && m.token != a.identity.Bootstrap.Token {
		return
	}
	latest := a.engine.Status().Membership
	if member, ok := unnamedLearner(latest, m.name, e.addr); ok {
		others := without(latest.Learners, member.Name)
		member.Name = m.name
		a.tryMembership(engine.Membership{Voters: latest.Voters, Learners: withMember(others, member)})
	}
}

// unnamedLearner returns the learner that was added for addr, if it could be given this name.
// Any member answers such a node, which may know no address of the leader's.
func unnamedLearner(m engine.Membership, name string, addr process.Address) (engine.Member, bool) {
	i := slices.IndexFunc(m.Learners, func(member engine.Member) bool { return member.ID == 0 && member.Alias != "" && member.Addr == addr })
	if _, taken := m.Named(name); i < 0 || taken || checkPeer(Peer{Name: name, Addr: addr}, engine.Membership{}) != nil {
		return engine.Member{}, false
	}
	return m.Learners[i], true
}

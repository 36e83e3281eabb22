package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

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
	cluster   uint64 // the bootstrap record's id; zero while blank
	requestAt process.Time
	askUntil  process.Time // when a misplaced member gives up
	// version is one more than the slot of the leader's membership, as last
	// heard. A join request counts only while that is current, so the delayed join request of
	// a dead incarnation cannot displace a live one.
	version  uint64
	admitted bool // an applied membership has held this incarnation
	losses   losses
	rivals   []rival
	probe    probe
}

var errOtherCluster = errors.New("it belongs to another cluster")

func (r *Replica) joinRequest() joinRequest {
	m := joinRequest{name: r.identity.Name, bootstrapKey: r.bootstrapping.key, version: r.admission.version, empty: r.holdsNothing()}
	if r.phase == blank && !r.cfg.Join {
		m.token = r.token()
	}
	if len(r.bootstrapping.founders) > 0 {
		m.founder = r.bootstrapping.founders[0].ID
	}
	return m
}

func (r *Replica) pollJoin() {
	a := &r.admission
	pause := r.cfg.HeartbeatInterval
	if _, listed := r.status.Membership.Find(r.identity.ID); listed || r.trust.fixedMembers && r.phase == running {
		if pause = r.cfg.ElectionTimeout; r.status.Leader != 0 {
			return
		}
	}
	if !r.Every(pause, &a.requestAt) {
		return
	}
	for _, addr := range r.everyAddress() {
		r.sendTo(addr, 0, r.joinRequest())
	}
	if r.phase == blank {
		r.reportWaiting()
	}
	r.checkLosses()
}

func (m joinRequest) handle(r *Replica, e envelope) error {
	if r.phase == blank {
		if e.cluster != 0 {
			return nil
		}
		r.notePresence(m.name, e.from, m.empty)
		return r.heardBlankPeer(m, e)
	}
	if m.token != 0 && m.token != r.identity.Bootstrap.Token {
		return errOtherCluster
	}
	r.lookAtEngine()
	latest := r.status.Membership
	member, listed := latest.Named(m.name)
	listed = listed && member.Addr == e.addr
	_, awaited := unnamedLearner(latest, m.name, e.addr)
	if known, _ := r.identity.Known.Named(m.name); e.cluster == 0 && !listed && !awaited && known.Addr != e.addr && !r.trust.fixedMembers {
		return nil
	}
	r.notePresence(m.name, e.from, m.empty)
	reply := joinResponse{bootstrap: r.identity.Bootstrap, decided: r.identity.Known}
	if r.leads() {
		reply.version = uint64(latest.Since) + 1
	}
	r.sendTo(e.addr, e.from, reply)
	if _, known := latest.Find(e.from); listed && !known && e.cluster != 0 && r.leads() && m.version == reply.version {
		member.ID = e.from
		latest.Learners = withMember(latest.Learners, member)
		r.tryMembership(latest)
	}
	return nil
}

func (m joinResponse) handle(r *Replica, e envelope) error {
	if m.bootstrap.ClusterID() != e.cluster || e.cluster == 0 {
		return errOtherCluster
	}
	switch objection := r.bootstrapping.seed.Vet(m.bootstrap, r.identity.ID, r.cfg.WallClock); {
	case r.phase == blank && objection != nil:
		return objection
	case r.phase == blank && !r.trust.believesPeers:
		return r.weighBootstrap(m.bootstrap, e)
	case r.phase == blank:
		r.adopt(m.bootstrap, m.decided)
		return nil
	case !r.trust.believesPeers:
		return nil // the rest is one peer's word
	}
	// The version may fall: a new leader can lack the last one's membership.
	if a := &r.admission; m.version != 0 && m.version != a.version {
		a.version, a.requestAt = m.version, r.Now
	}
	for member := range m.decided.All() {
		r.contacts.noteHearsay(member)
	}
	if m.decided.Since > r.applying.membership.Since && r.sharesHistory(e.from) {
		r.haltIfRemoved(m.decided)
	}
	return nil
}

// pollReadmission lets a learner replace the lost incarnation of its name.
func (r *Replica) pollReadmission() {
	if !r.leads() {
		return
	}
	latest := r.status.Membership
	for _, learner := range latest.Learners {
		if member, _ := latest.Named(learner.Name); member.ID == learner.ID {
			continue
		}
		target := engine.Membership{Voters: withMember(latest.Voters, learner), Learners: without(latest.Learners, learner.Name)}
		if r.tryMembership(target) {
			r.Out.Log(slog.LevelInfo, "readmitting a member that lost its data", "name", learner.Name)
			return
		}
	}
}

func (r *Replica) tryMembership(target engine.Membership) bool {
	e, ok := r.engine.(engine.Reconfigurer)
	return ok && e.Reconfigure(r.Now, target)
}

// withMember returns the list with m in it, in place of any of its name.
func withMember(members []engine.Member, m engine.Member) []engine.Member {
	members = append(without(members, m.Name), m)
	slices.SortFunc(members, byName)
	return members
}

func without(members []engine.Member, name string) []engine.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m engine.Member) bool { return m.Name == name })
}

// membershipApplied follows a change of the applied membership.
func (r *Replica) membershipApplied() {
	m := r.applying.membership
	for _, change := range r.changes {
		change.sendAt = r.Now
	}
	r.haltIfRemoved(m)
	if _, listed := m.Find(r.identity.ID); listed {
		r.admission.admitted = true
	}
	if m.Since > r.identity.Known.Since && r.phase == running {
		r.identity.Known = m
		r.saveKnown()
	}
}

// saveKnown stores the membership in the identity. Once this incarnation is the
// only one of its name, the files of earlier ones can go.
func (r *Replica) saveKnown() {
	saved := r.identity
	member, _ := saved.Known.Named(saved.Name)
	settled := member.ID == saved.ID && !saved.Known.Joint()
	here := r.cfg.Self.Addr
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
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
func (r *Replica) haltIfRemoved(decided engine.Membership) {
	_, listed := decided.Find(r.identity.ID)
	_, listedLater := r.status.Membership.Find(r.identity.ID)
	wasMember := r.admission.admitted || engine.Includes(r.identity.Bootstrap.Founders, r.identity.ID)
	if listed || !wasMember || listedLater && r.status.Membership.Since > decided.Since {
		return
	}
	r.settleChanges(decided)
	r.halt(fmt.Errorf("%w; to bring %q back, add it again and start it with an empty directory", ErrRemoved, r.identity.Name))
}

package replica

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// A founder that is wiped while its cluster is out of reach cannot tell that from a first
// start, and bootstraps a second cluster. When the first one calls, the member asks it as a
// blank member would, and yields if all of this holds:
//
//   - Its own cluster is as it was bootstrapped: neither restored nor given another member.
//     An operator who has done either means this cluster to be.
//   - The other has the same token, and the same founders unless this member is alone.
//   - The other has a member that has run under this name and at this address.
//   - The other works: its leader says so, and a quorum of its voters answers.
//
// So neither stale members nor a cluster that has merely been told of this address can
// stop a healthy one. Where voters may lie they are fixed, so none of this can arise.

// ErrSecondCluster is why a member halts when it yields.
var ErrSecondCluster = errors.New("the member had bootstrapped a second cluster")

// maxRivals bounds the other clusters that a member listens to.
const maxRivals = 8

// A rival is another cluster that sends frames to this member.
type rival struct {
	cluster uint64
	askAt   process.Time
	// claim is the latest answer that lists this member, and led says that it is a leader's.
	claim joinResponse
	led   bool
	// answered holds those who have answered since roundAt.
	answered []engine.NodeID
	roundAt  process.Time
}

// mayBeSecond reports whether this member's cluster could have been bootstrapped by mistake.
func (r *Replica) mayBeSecond() bool {
	c := r.identity.Bootstrap
	// A member that has just joined has no log yet, so its engine knows only the founders.
	for _, members := range []engine.Membership{r.status.Membership, r.identity.Known} {
		for member := range members.All() {
			if _, initial := c.Membership().Named(member.Name); !initial {
				return false
			}
		}
	}
	return r.phase == running && c.Seed == "" && !r.trust.fixedMembers
}

// hearRival takes a frame of another cluster.
func (r *Replica) hearRival(e envelope, f frame) error {
	rivals := &r.admission.rivals
	i := slices.IndexFunc(*rivals, func(v rival) bool { return v.cluster == e.cluster })
	if !r.mayBeSecond() || i < 0 && len(*rivals) == maxRivals {
		return errOtherCluster
	}
	if i < 0 {
		i, *rivals = len(*rivals), append(*rivals, rival{cluster: e.cluster})
		r.Out.Log(slog.LevelWarn, "refused a peer", "peer", string(e.addr), "cause", errOtherCluster.Error())
	}
	v := &(*rivals)[i]
	if r.Now.Sub(v.roundAt) > r.cfg.listeningTime() {
		v.roundAt, v.answered, v.led = r.Now, nil, false
	}
	if m, ok := f.(joinResponse); ok && r.isClaimedBy(m, e) {
		if len(v.claim.bootstrap.Founders) == 0 {
			r.Out.Log(slog.LevelError, "another cluster has this member's name and address; this member will join it once it has a leader",
				"cluster", strconv.FormatUint(e.cluster, 16))
		}
		if v.take(m, e.from); v.works() {
			r.yield(v)
			return nil
		}
	}
	if r.Now >= v.askAt {
		v.askAt = r.Now.Add(r.cfg.HeartbeatInterval)
		r.askRival(e.addr, v.claim.decided.Voters)
	}
	return nil
}

func (r *Replica) isClaimedBy(m joinResponse, e envelope) bool {
	own := r.identity.Bootstrap
	member, _ := m.decided.Named(r.identity.Name)
	sameName := func(a, b engine.Member) bool { return a.Name == b.Name }
	return m.bootstrap.ClusterID() == e.cluster && m.bootstrap.Token == own.Token &&
		(len(own.Founders) == 1 || slices.EqualFunc(own.Founders, m.bootstrap.Founders, sameName)) &&
		member.ID != 0 && member.Addr == r.cfg.Self.Addr
}

func (v *rival) take(m joinResponse, from engine.NodeID) {
	// A leader that has yet to apply its latest membership may have removed this member.
	if leads := m.version == uint64(m.decided.Since)+1; leads || !v.led {
		v.claim, v.led = m, leads
	}
	if !slices.Contains(v.answered, from) && len(v.answered) < engine.MaxMembers {
		v.answered = append(v.answered, from)
	}
}

func (v *rival) works() bool {
	return v.led && engine.IsMajority(v.claim.decided.Voters, func(id engine.NodeID) bool { return slices.Contains(v.answered, id) })
}

// askRival asks to join under no cluster's id, as the other would refuse this one's.
func (r *Replica) askRival(caller process.Address, voters []engine.Member) {
	parts := encodeFrame(envelope{from: r.identity.ID}, joinRequest{name: r.identity.Name, token: r.identity.Bootstrap.Token})
	addrs := []process.Address{caller}
	for _, member := range voters {
		if member.Addr != caller && member.Addr != r.cfg.Self.Addr {
			addrs = append(addrs, member.Addr)
		}
	}
	for _, addr := range addrs {
		r.Out.Sends = append(r.Out.Sends, process.Send{To: addr, Parts: parts, Urgent: true})
	}
}

// yield makes the directory that of a member of the other cluster which has lost its data.
// The machine holds this cluster's state, so the resync needs a restart.
func (r *Replica) yield(to *rival) {
	r.phase = stopping
	old := r.identity
	establish := r.establishing(datadir.Identity{
		Name: old.Name, Engine: old.Engine, ID: r.newIncarnation(),
		Bootstrap: to.claim.bootstrap, Known: to.claim.decided, Cluster: to.cluster,
	})
	reason := fmt.Errorf("%w, as it started on an empty directory while cluster %x was out of reach; started again, it rejoins that cluster, "+
		"and keeps what it has taken meanwhile in the folder %s of %s, which `synod snapshot recover --from` reads",
		ErrSecondCluster, to.cluster, datadir.AsideFolder(old.ID), r.cfg.Dir)
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		if err := old.SaveYielded(disk); err != nil {
			return nil, err
		}
		return func() { r.halt(reason) }, establish(disk)
	})
}

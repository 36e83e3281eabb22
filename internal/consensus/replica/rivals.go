package replica

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// ErrSecondCluster is why a member halts when it yields.
var ErrSecondCluster = errors.New("the member had created a second cluster")

// maxRivals bounds the other clusters that a member listens to.
const maxRivals = 8

// rivals makes a cluster that was formed by mistake yield to the first.
//
// A founder that is wiped while its cluster is out of reach cannot tell that from a first
// start, and bootstraps a second cluster. When the first one calls, the member asks it as a
// blank member would, and yields if all of this holds:
//
//   - Its own cluster is as it was bootstrapped: neither restored nor given another member.
//     An operator who has done either means this cluster to be.
//   - The other has the same token, and the same founders unless this member is alone.
//   - The other has a member that has run under this name and at this address.
//   - The other works: its leader says so, and a quorum of its voters answers this
//     incarnation. An answer to an earlier one says nothing of the present.
//
// So neither stale members nor a cluster that has merely been told of this address can
// stop a healthy one. Where voters may lie they are fixed, so none of this can arise.
type rivals struct {
	*core
	net   *network
	yield func(to *rival)
	heard []rival
}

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
func (c *core) mayBeSecond() bool {
	record := c.identity.Bootstrap
	// A member that has just joined has no log yet, so its engine knows only the founders.
	for _, members := range []engine.Membership{c.status.Membership, c.identity.Known} {
		for member := range members.All() {
			if _, initial := record.Membership().Named(member.Name); !initial {
				return false
			}
		}
	}
	return c.phase == running && (record.Seed == "" || record.Seed == c.cfg.FirstState.Digest()) && !c.trust.fixedMembers
}

// receive takes a frame of another cluster.
func (q *rivals) receive(e envelope, f frame) error {
	i := slices.IndexFunc(q.heard, func(v rival) bool { return v.cluster == e.cluster })
	if !q.mayBeSecond() || i < 0 && len(q.heard) == maxRivals {
		return errOtherCluster
	}
	if i < 0 {
		i, q.heard = len(q.heard), append(q.heard, rival{cluster: e.cluster})
		q.Out.Log(slog.LevelWarn, "refused a peer", "peer", string(e.addr), "cause", errOtherCluster.Error())
	}
	v := &q.heard[i]
	if q.Now.Sub(v.roundAt) > q.cfg.listeningTime() {
		v.roundAt, v.answered, v.led = q.Now, nil, false
	}
	if m, ok := f.(joinResponse); ok && e.to == q.identity.ID && q.isClaimedBy(m, e) {
		if len(v.claim.bootstrap.Founders) == 0 {
			q.Out.Log(slog.LevelError, "another cluster has this member's name and address; this member will join it once it has a leader",
				"cluster", strconv.FormatUint(e.cluster, 16))
		}
		if v.take(m, e.from); v.works() {
			q.yield(v)
			return nil
		}
	}
	if q.Now >= v.askAt {
		v.askAt = q.Now.Add(q.cfg.HeartbeatInterval)
		q.ask(e.addr, v.claim.decided.Voters)
	}
	return nil
}

func (q *rivals) isClaimedBy(m joinResponse, e envelope) bool {
	own := q.identity.Bootstrap
	member, _ := m.decided.Named(q.identity.Name)
	sameName := func(a, b engine.Member) bool { return a.Name == b.Name }
	return m.isOf(e.cluster) && m.bootstrap.Token == own.Token &&
		(len(own.Founders) == 1 || slices.EqualFunc(own.Founders, m.bootstrap.Founders, sameName)) &&
		member.ID != 0 && member.Addr == q.cfg.Self.Addr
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

// ask asks to join under no cluster's id, as the other would refuse this one's.
func (q *rivals) ask(caller process.Address, voters []engine.Member) {
	addrs := []process.Address{caller}
	for _, member := range voters {
		if member.Addr != caller && member.Addr != q.cfg.Self.Addr {
			addrs = append(addrs, member.Addr)
		}
	}
	q.net.sendAs(envelope{from: q.identity.ID}, joinRequest{name: q.identity.Name, token: q.identity.Bootstrap.Token}, addrs...)
}

// isSoleFounder reports whether this member bootstrapped its cluster alone, and is alone in it.
func (c *core) isSoleFounder() bool {
	i := &c.identity
	return len(i.Bootstrap.Founders) == 1 && len(i.Known.Voters) == 1 && i.Alone() && (c.phase != running || c.mayBeSecond())
}

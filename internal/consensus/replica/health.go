package replica

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/clock/offset"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

// A cluster that tolerates a fault also hides it. So every member pings every
// other, whoever leads, and reports what it finds.

// Health is what a member has found out about its peers and its disk.
type Health struct {
	// Tolerates is how many more voters may fail. Below zero, too few answer.
	Tolerates int
	// Peers has every other member, sorted by name.
	Peers []PeerHealth
	// Conflicts names the nodes whose history conflicts with this member's, sorted.
	Conflicts []string
	Syncs     Histogram
}

// PeerHealth is what a member has found out about another.
type PeerHealth struct {
	Name string
	// Answers says that it has answered lately. The rest is from its last answer.
	Answers bool
	// Stalled says that its disk has hung.
	Stalled bool
	Epoch   uint64
	// Lag is how many decided slots it had yet to apply.
	Lag        engine.Slot
	RoundTrip  time.Duration
	RoundTrips Histogram
	// Skew is how far its wall clock is ahead of this member's, to within SkewBound,
	// which is zero while that is not known.
	Skew, SkewBound time.Duration
	// Release is zero until the peer has been heard from.
	Release upgrade.Release
}

// missedPulses is how many pings go unanswered before a peer counts as down.
const missedPulses = 3

type health struct {
	pulse   pulse
	pulseAt process.Time
	listing uint64 // that peers was made for
	peers   []*watchedPeer
	syncs   Histogram

	report   *Health
	outdated bool
}

// A pulse is one round of pings.
type pulse struct {
	number  uint64
	at      process.Time
	decided engine.Slot
}

type watchedPeer struct {
	PeerHealth
	seat    engine.Member
	from    engine.NodeID // the incarnation that last answered
	applied engine.Slot
	clock   offset.Estimator
	missed  int
	mourned bool // its silence has been logged
}

func (r *Replica) pollHealth() {
	h := &r.health
	if h.listing != r.applying.listing {
		h.listing, h.pulseAt = r.applying.listing, r.Now
		r.watchMembers()
	}
	if r.Due(h.pulseAt) {
		h.pulseAt = r.Now.Add(r.cfg.pulse())
		r.WakeAt(h.pulseAt)
		r.pingPeers()
		r.reportObjectors()
	}
	if h.outdated && h.listing != 0 {
		h.outdated, h.report = false, &Health{Tolerates: r.tolerance(), Conflicts: r.histories.conflicting, Syncs: h.syncs}
		for _, p := range h.peers {
			if a, ok := r.upgrading.census.Of(r.censusID(p.from)); ok {
				p.Release = a.Release
			}
			h.report.Peers = append(h.report.Peers, p.PeerHealth)
		}
	}
}

// watchMembers makes the list of peers that of the applied membership.
func (r *Replica) watchMembers() {
	var peers []*watchedPeer
	for seat := range r.applying.membership.All() {
		if seat.Name == r.identity.Name || watched(peers, seat.Name) != nil {
			continue
		}
		p := cmp.Or(watched(r.health.peers, seat.Name), &watchedPeer{PeerHealth: PeerHealth{Name: seat.Name}})
		p.seat, peers = seat, append(peers, p)
	}
	slices.SortFunc(peers, func(a, b *watchedPeer) int { return cmp.Compare(a.Name, b.Name) })
	r.health.peers = peers
}

func watched(peers []*watchedPeer, name string) *watchedPeer {
	if i := slices.IndexFunc(peers, func(p *watchedPeer) bool { return p.Name == name }); i >= 0 {
		return peers[i]
	}
	return nil
}

func (r *Replica) watchedNode(id engine.NodeID) *watchedPeer {
	for seat := range r.applying.membership.All() {
		if seat.ID != 0 && r.sameNode(seat.ID, id) {
			return watched(r.health.peers, seat.Name)
		}
	}
	return nil
}

func (r *Replica) pingPeers() {
	h := &r.health
	h.pulse, h.outdated = pulse{number: h.pulse.number + 1, at: r.Now, decided: r.view.Decided}, true
	for _, p := range h.peers {
		if p.missed++; p.seat.ID == 0 {
			p.missed = 0 // it has not started, so nothing was sent
		} else if p.missed > missedPulses {
			r.mourn(p)
		}
	}
	r.sendToMembers(ping{number: h.pulse.number})
}

func (r *Replica) mourn(p *watchedPeer) {
	if !p.mourned {
		p.Answers, p.mourned, r.health.outdated = false, true, true
		r.Out.Log(slog.LevelWarn, "a member does not answer", "name", p.Name, "failures_tolerated", r.tolerance())
	}
}

// peerGone acts on the world's hint that a process has ended.
func (r *Replica) peerGone(addr process.Address) {
	if r.phase != running {
		return
	}
	for seat := range r.view.Membership.All() {
		if at, _ := r.addressOf(seat.ID); at == addr && seat.ID != 0 {
			r.engine.Gone(r.Now, seat.ID)
			r.upgrading.census.Forget(r.censusID(seat.ID))
			r.upgrading.review = true
			if p := watched(r.health.peers, seat.Name); p != nil {
				r.mourn(p)
			}
		}
	}
}

func (m ping) handle(r *Replica, e envelope) error {
	r.noticeNode(e)
	reply := pong{number: m.number, epoch: r.view.Epoch, applied: r.applying.applied, stalled: r.diskStalled()}
	if r.cfg.WallClock != nil {
		reply.wall = uint64(r.cfg.WallClock().UnixNano())
	}
	r.sendTo(e.addr, e.from, reply)
	// A peer that is back should not have to wait for the next pulse to count.
	if p := r.watchedNode(e.from); p != nil && !p.Answers && m.number != 0 {
		r.sendTo(e.addr, e.from, ping{})
	}
	return nil
}

func (m pong) handle(r *Replica, e envelope) error {
	h, p := &r.health, r.watchedNode(e.from)
	if p == nil {
		return nil
	}
	if p.mourned {
		r.Out.Log(slog.LevelInfo, "a member answers again", "name", p.Name)
	}
	p.Answers, p.Stalled, p.Epoch, p.Lag = true, m.stalled, m.epoch, h.pulse.decided-min(m.applied, h.pulse.decided)
	p.from, p.missed, p.mourned, h.outdated = e.from, 0, false, true
	p.applied = m.applied
	r.notePeersProgress()
	if m.number == h.pulse.number {
		p.RoundTrip = r.Now.Sub(h.pulse.at)
		p.RoundTrips.observe(p.RoundTrip)
		r.compareClocks(p, m.wall)
	}
	return nil
}

func (r *Replica) compareClocks(p *watchedPeer, wall uint64) {
	if r.cfg.WallClock == nil || wall == 0 {
		return
	}
	theirs, warned := time.Unix(0, int64(wall)), offset.Alarming(p.Skew, p.SkewBound)
	p.clock.Add(r.health.pulse.at, theirs, theirs, r.Now)
	p.Skew, p.SkewBound, _ = p.clock.Estimate(r.Now, r.cfg.WallClock())
	if !warned && offset.Alarming(p.Skew, p.SkewBound) {
		r.Out.Log(slog.LevelWarn, "a member's clock differs from this one's; the cluster does not mind, but logs and certificates do",
			"name", p.Name, "ahead_by", p.Skew.Round(time.Millisecond).String())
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
		for _, seat := range voters {
			p := watched(r.health.peers, seat.Name)
			if seat.ID == r.identity.ID && !r.diskStalled() || p != nil && p.Answers && !p.Stalled && p.from == seat.ID && !r.peerHistory(seat.ID).Conflicts {
				well++
			}
		}
		return well - r.quorumOf(len(voters))
	}
	m := r.applying.membership
	if m.Joint() {
		return min(spare(m.Voters), spare(m.Outgoing))
	}
	return spare(m.Voters)
}

// Package health finds out which of a member's peers are well. A cluster that tolerates a
// fault also hides it. So every member pings every other, whoever leads, and reports what it finds.
//
//rules:class pure
package health

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/clock/offset"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

// Report is what a member has found out about its peers and its disk.
type Report struct {
	// Tolerates is how many more voters may fail. Below zero, too few answer.
	Tolerates int
	// Peers has every other member, sorted by name.
	Peers []PeerReport
	// Conflicts names the nodes whose history conflicts with this member's, sorted.
	Conflicts []string
	Syncs     Histogram
}

// PeerReport is what a member has found out about another.
type PeerReport struct {
	Name string
	// Answers says that it has answered lately. The rest is from its last answer.
	Answers bool
	// Stalled says that its disk has hung.
	Stalled bool
	// Differs says that its machine has given other results than this member's.
	Differs bool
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

// MissedPulses is how many pings go unanswered before a peer counts as down.
const MissedPulses = 3

// A Pong answers a ping.
type Pong struct {
	Number  uint64
	Epoch   uint64
	Applied engine.Slot
	Stalled bool   // the sender's disk has hung
	Wall    uint64 // its clock, in Unix nanoseconds; zero if it has none
}

// A Monitor says when to ping, and keeps what the answers tell.
type Monitor struct {
	Loop      *loop.Loop
	Interval  time.Duration
	WallClock func() time.Time // may be nil
	// Tolerance returns how many more voters may fail.
	Tolerance func() int

	Syncs Histogram
	// Outdated asks for a new report.
	Outdated bool

	pulse   pulse
	pulseAt process.Time
	listing uint64 // that peers was made for
	peers   []*Peer
	report  *Report
}

// A pulse is one round of pings.
type pulse struct {
	number  uint64
	at      process.Time
	decided engine.Slot
}

// A Peer is another member that is being watched.
type Peer struct {
	PeerReport
	Member  engine.Member
	Applied engine.Slot

	from    engine.NodeID // the incarnation that last answered
	deviant engine.NodeID // the last whose results have differed
	clock   offset.Estimator
	missed  int
	lost    bool // its silence has been logged
}

// IsWell reports whether the peer answers as this incarnation, and its disk works.
func (p *Peer) IsWell(id engine.NodeID) bool {
	return p != nil && p.Answers && !p.Stalled && p.from == id
}

// Watch makes the peers those of a membership, if its listing is a new one.
func (m *Monitor) Watch(listing uint64, members engine.Membership, self string) {
	if m.listing == listing {
		return
	}
	old := m.peers
	m.listing, m.pulseAt, m.peers = listing, m.Loop.Now, nil
	for member := range members.All() {
		if member.Name != self && m.Named(member.Name) == nil {
			p := cmp.Or(named(old, member.Name), &Peer{PeerReport: PeerReport{Name: member.Name}})
			p.Member, m.peers = member, append(m.peers, p)
		}
	}
	slices.SortFunc(m.peers, func(a, b *Peer) int { return cmp.Compare(a.Name, b.Name) })
}

// Peers returns them sorted by name.
func (m *Monitor) Peers() []*Peer { return m.peers }

// Named returns nil if no such peer is watched.
func (m *Monitor) Named(name string) *Peer { return named(m.peers, name) }

func named(peers []*Peer, name string) *Peer {
	if i := slices.IndexFunc(peers, func(p *Peer) bool { return p.Name == name }); i >= 0 {
		return peers[i]
	}
	return nil
}

// Pulse returns the number of the ping to send to every peer, if one is due.
func (m *Monitor) Pulse(decided engine.Slot) (number uint64, due bool) {
	if !m.Loop.Every(m.Interval, &m.pulseAt) {
		return 0, false
	}
	m.pulse, m.Outdated = pulse{number: m.pulse.number + 1, at: m.Loop.Now, decided: decided}, true
	for _, p := range m.peers {
		if p.missed++; p.Member.ID == 0 {
			p.missed = 0 // it has not started, so nothing was sent
		} else if p.missed > MissedPulses {
			m.Lost(p)
		}
	}
	return m.pulse.number, true
}

// Lost counts a peer as down until it answers.
func (m *Monitor) Lost(p *Peer) {
	if !p.lost {
		p.Answers, p.lost, m.Outdated = false, true, true
		m.Loop.Out.Log(slog.LevelWarn, "a member does not answer", "name", p.Name, "failures_tolerated", m.Tolerance())
	}
}

// Answered takes the answer of one of a peer's incarnations.
func (m *Monitor) Answered(p *Peer, from engine.NodeID, pong Pong) {
	if p.lost {
		m.Loop.Out.Log(slog.LevelInfo, "a member answers again", "name", p.Name)
	}
	p.Answers, p.Stalled, p.Epoch, p.Lag = true, pong.Stalled, pong.Epoch, m.pulse.decided-min(pong.Applied, m.pulse.decided)
	p.from, p.Applied, p.missed, p.lost, m.Outdated = from, pong.Applied, 0, false, true
	if pong.Number == m.pulse.number {
		p.RoundTrip = m.Loop.Now.Sub(m.pulse.at)
		p.RoundTrips.Observe(p.RoundTrip)
		m.compareClocks(p, pong.Wall)
	}
}

func (m *Monitor) compareClocks(p *Peer, wall uint64) {
	if m.WallClock == nil || wall == 0 {
		return
	}
	theirs, warned := time.Unix(0, int64(wall)), offset.Alarming(p.Skew, p.SkewBound)
	p.clock.Add(m.pulse.at, theirs, theirs, m.Loop.Now)
	p.Skew, p.SkewBound, _ = p.clock.Estimate(m.Loop.Now, m.WallClock())
	if !warned && offset.Alarming(p.Skew, p.SkewBound) {
		m.Loop.Out.Log(slog.LevelWarn, "a member's clock differs from this one's; the cluster does not mind, but logs and certificates do",
			"name", p.Name, "ahead_by", p.Skew.Round(time.Millisecond).String())
	}
}

// NoteDifference marks one of a peer's incarnations for good, and reports whether that is news.
func (m *Monitor) NoteDifference(p *Peer, id engine.NodeID) (news bool) {
	news, p.deviant, m.Outdated = p.deviant != id, id, true
	return news
}

// Refresh makes a new report, if the last is outdated.
func (m *Monitor) Refresh(conflicts []string, announced func(engine.NodeID) (upgrade.Announcement, bool)) {
	if !m.Outdated {
		return
	}
	m.Outdated, m.report = false, &Report{Tolerates: m.Tolerance(), Conflicts: conflicts, Syncs: m.Syncs}
	m.report.Peers = slices.Grow(m.report.Peers, len(m.peers))
	for _, p := range m.peers {
		if a, ok := announced(p.from); ok {
			p.Release = a.Release
		}
		p.Differs = p.deviant != 0 && p.deviant == p.Member.ID
		m.report.Peers = append(m.report.Peers, p.PeerReport)
	}
}

// Report returns the latest, which is never changed, or nil before the first.
func (m *Monitor) Report() *Report { return m.report }

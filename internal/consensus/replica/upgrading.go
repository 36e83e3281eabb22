package replica

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

// upgrading is a member's part in raising the cluster version. Package upgrade has the rules.
type upgrading struct {
	census upgrade.Census
	own    upgrade.Announcement // as last sent
	// review says that the census, the members or the version may have changed.
	review     bool
	listing    uint64 // of the last review
	announceAt process.Time
	heardAllAt process.Time // by when each observer that is up has been heard
	raise      []byte       // the batch to propose, while every member consents
	proposeAt  process.Time
	objectors  string // as last logged
	// saving counts the saves of the identity that the journal waits for.
	saving int
}

// announce is the frame of an announcement.
type announce struct{ upgrade.Announcement }

func (m announce) encode(b []byte) ([]byte, [][]byte) {
	return m.AppendTo(append(b, kindAnnounce)), nil
}

func (announce) since() version.Number { return version.V2 }

// announcementLife outlasts as many pulses as a peer may miss.
func (c *Config) announcementLife() time.Duration { return health.MissedPulses * c.pulse() }

func (r *Replica) senderOf(e envelope) upgrade.Node {
	member, _ := r.status.Membership.Find(e.from)
	return upgrade.Node{ID: r.trust.node(e.from), Name: cmp.Or(member.Name, e.name, string(e.addr))}
}

func (m announce) handle(r *Replica, e envelope) error {
	u, from := &r.upgrading, r.senderOf(e)
	old, _ := u.census.Of(from.ID)
	if _, _, votes := r.identity.Bootstrap.VoterTagged(e.from.Tag()); votes && m.Consent != 0 && m.Announcement != old &&
		!r.signer.VerifyConsent(e.name, m.Consent, m.Signature) {
		r.suspects.Blame(e.name, engine.Forgery, "a consent that it did not sign")
		return nil
	}
	if u.census.Hear(from, m.Announcement, r.Now.Add(r.cfg.announcementLife())) {
		u.review, r.health.Outdated = true, true
		if old.Release != m.Release && u.own.Speaks != 0 { // it has just started, and has heard nobody yet
			r.sendTo(e.addr, e.from, announce{u.own})
		}
	}
	return nil
}

// noticeNode is told of each ping, which is all that the first release says of itself.
func (r *Replica) noticeNode(e envelope) {
	if r.upgrading.census.Notice(r.senderOf(e), r.Now.Add(r.cfg.announcementLife())) {
		r.upgrading.review, r.health.Outdated = true, true
	}
}

func (r *Replica) pollUpgrade() {
	u := &r.upgrading
	if r.cfg.Speaks == version.V1 {
		return
	}
	due := r.Every(r.cfg.pulse(), &u.announceAt)
	if due {
		u.census.Expire(r.Now)
	}
	if due || u.review || u.listing != r.applying.listing {
		u.review, u.listing = false, r.applying.listing
		if r.reviewUpgrade() || due {
			r.sendToMembers(announce{u.own})
		}
	}
	if u.raise != nil && r.leads() && r.status.Accepting && r.Due(u.proposeAt) {
		u.proposeAt = r.Now.Add(r.cfg.pulse())
		r.engine.Propose(r.Now, u.raise)
	}
}

// reviewUpgrade works out whether this member consents, and whether all do. It reports
// whether its announcement has changed.
func (r *Replica) reviewUpgrade() (changed bool) {
	u, next := &r.upgrading, r.applying.version+1
	self := upgrade.Node{ID: r.trust.node(r.identity.ID), Name: r.identity.Name}
	own := upgrade.Announcement{Release: r.cfg.Release()}
	u.census.Hear(self, own, process.Never)
	members := r.consenters()
	if r.applying.applied >= r.applying.recovered && r.observersAreHeard() && u.census.Allows(next, members) {
		if own.Consent, own.Signature = next, u.own.Signature; r.trust.signs && u.own.Consent != next {
			own.Signature = r.signer.SignConsent(next)
		}
		u.census.Hear(self, own, process.Never)
	}
	u.raise = nil
	if signatures, all := u.census.Consents(next, members); all && r.trust.signs {
		u.raise = apply.Raise{To: next, Consents: signatures}.Encode()
	} else if all {
		u.raise = apply.Raise{To: next}.Encode()
	}
	changed, u.own = own != u.own, own
	return changed
}

// consenters returns the members that have started. Where voters may lie, those are the founders.
func (r *Replica) consenters() (ids []engine.NodeID) {
	members := r.status.Membership
	if r.trust.fixedMembers {
		members = r.identity.Bootstrap.Membership()
	}
	for member := range members.All() {
		if member.ID != 0 {
			ids = append(ids, r.trust.node(member.ID))
		}
	}
	return ids
}

// observersAreHeard keeps voters that were upgraded all at once from leaving an observer behind.
func (r *Replica) observersAreHeard() bool {
	observes := func(s apply.Session) bool {
		_, _, votes := r.identity.Bootstrap.VoterTagged(s.Origin.Tag())
		return r.trust.fixedMembers && !votes
	}
	return r.Now >= r.upgrading.heardAllAt || !slices.ContainsFunc(r.applying.sessions, observes)
}

// reportObjectors tells the operator who keeps the version down, whenever that changes.
func (r *Replica) reportObjectors() {
	u, now := &r.upgrading, r.applying.version
	if now >= r.cfg.Speaks || r.Now < u.heardAllAt {
		return
	}
	if names := strings.Join(u.census.Objectors(now+1), ","); names != u.objectors {
		if u.objectors = names; names != "" {
			r.Out.Log(slog.LevelInfo, "the cluster version stays as it is while some nodes hold it or run an older release",
				"cluster_version", uint64(now), "nodes", names)
		}
	}
}

// versionApplied follows a rise of the applied version.
func (r *Replica) versionApplied() {
	r.upgrading.review = true
	if r.published.Recovered {
		r.Out.Log(slog.LevelInfo, "the cluster version has risen", "cluster_version", uint64(r.applying.version))
	}
}

// requireRaisedVersions looks at the records that are about to be written.
func (r *Replica) requireRaisedVersions(records []engine.Record) {
	for _, record := range records {
		if u, ok := apply.ReadRaise(record.Batch); ok && !record.Proof {
			r.requireVersion(u.To)
		}
	}
}

// requireVersion shuts older releases out, since this member is about to hold what they
// would misread. They get no more frames from now on, and the journal waits until the
// identity is one that they refuse.
func (r *Replica) requireVersion(v version.Number) {
	if v > r.cfg.Speaks {
		r.halt(version.TooNew("the cluster", v, r.cfg.Speaks))
	}
	if v <= r.identity.Version || r.phase != running {
		return
	}
	r.identity.Version = v
	r.upgrading.saving++
	saved := r.identity
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		return func() { r.upgrading.saving-- }, saved.Save(disk)
	})
}

// leastOfPeers returns the version that a peer must speak to be talked to. A sole founder
// shuts nobody out, since the cluster that it must yield to may run an older release.
func (r *Replica) leastOfPeers() version.Number {
	if r.isSoleFounder() {
		return version.V1
	}
	return r.identity.Version
}

// isSoleFounder reports whether this member bootstrapped its cluster alone, and is alone in it.
func (r *Replica) isSoleFounder() bool {
	i := &r.identity
	return len(i.Bootstrap.Founders) == 1 && len(i.Known.Voters) == 1 && i.Alone() && (r.phase != running || r.mayBeSecond())
}

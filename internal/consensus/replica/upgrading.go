package replica

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

// upgrading is a member's part in raising the cluster version. Package upgrade has the rules.
type upgrading struct {
	*core
	net      *network
	health   *health.Monitor
	suspects *byzantine.Suspects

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

func (c *core) senderOf(e envelope) upgrade.Node {
	member, _ := c.status.Membership.Find(e.from)
	return upgrade.Node{ID: c.trust.node(e.from), Name: cmp.Or(member.Name, e.name, string(e.addr))}
}

func (u *upgrading) takeAnnouncement(m announce, e envelope) {
	from := u.senderOf(e)
	old, _ := u.census.Of(from.ID)
	if _, _, votes := u.identity.Bootstrap.PinnedVoter(e.from.NameHash()); votes && m.Consent != 0 && m.Announcement != old &&
		!u.signer.VerifyConsent(e.name, m.Consent, m.Signature) {
		u.suspects.Blame(e.name, engine.Forgery, "a consent that it did not sign")
		return
	}
	if u.census.Hear(from, m.Announcement, u.Now.Add(u.cfg.lapse())) {
		u.review, u.health.Outdated = true, true
		if old.Release != m.Release && u.own.Speaks != 0 { // it has just started, and has heard nobody yet
			u.net.sendTo(e.addr, e.from, announce{u.own})
		}
	}
}

// noticeNode is told of each ping, which is all that the first release says of itself.
func (u *upgrading) noticeNode(e envelope) {
	if u.census.Notice(u.senderOf(e), u.Now.Add(u.cfg.lapse())) {
		u.review, u.health.Outdated = true, true
	}
}

func (u *upgrading) poll() {
	if u.cfg.Speaks == version.V1 {
		return
	}
	due := u.Every(u.cfg.pulse(), &u.announceAt)
	if due {
		u.census.Expire(u.Now)
	}
	if due || u.review || u.listing != u.applied.listing {
		u.review, u.listing = false, u.applied.listing
		if u.reconsider() || due {
			u.net.sendToMembers(announce{u.own})
		}
	}
	if u.raise != nil && u.leads() && u.status.Accepting && u.Due(u.proposeAt) {
		u.proposeAt = u.Now.Add(u.cfg.pulse())
		u.engine.Propose(u.Now, u.raise)
	}
}

// reconsider works out whether this member consents, and whether all do. It reports
// whether its announcement has changed.
func (u *upgrading) reconsider() (changed bool) {
	next := u.applied.Version + 1
	self := upgrade.Node{ID: u.trust.node(u.identity.ID), Name: u.identity.Name}
	own := upgrade.Announcement{Release: u.cfg.Release()}
	u.census.Hear(self, own, process.Never)
	members := u.consenters()
	if u.applied.isRecovered() && u.observersAreHeard() && u.census.Allows(next, members) {
		if own.Consent, own.Signature = next, u.own.Signature; u.trust.signs && u.own.Consent != next {
			own.Signature = u.signer.SignConsent(next)
		}
		u.census.Hear(self, own, process.Never)
	}
	u.raise = nil
	if signatures, all := u.census.Consents(next, members); all && u.trust.signs {
		u.raise = apply.Raise{To: next, Consents: signatures}.Encode()
	} else if all {
		u.raise = apply.Raise{To: next}.Encode()
	}
	changed, u.own = own != u.own, own
	return changed
}

// consenters returns the members that have started. Where voters may lie, those are the founders.
func (u *upgrading) consenters() (ids []engine.NodeID) {
	members := u.status.Membership
	if u.trust.fixedMembers {
		members = u.identity.Bootstrap.Membership()
	}
	for member := range members.All() {
		if member.ID != 0 {
			ids = append(ids, u.trust.node(member.ID))
		}
	}
	return ids
}

// observersAreHeard keeps voters that were upgraded all at once from leaving an observer behind.
func (u *upgrading) observersAreHeard() bool {
	observes := func(s apply.Session) bool {
		_, _, votes := u.identity.Bootstrap.PinnedVoter(s.Origin.NameHash())
		return u.trust.fixedMembers && !votes
	}
	return u.Now >= u.heardAllAt || !slices.ContainsFunc(u.applied.sessions, observes)
}

// reportObjectors tells the operator who keeps the version down, whenever that changes.
func (u *upgrading) reportObjectors() {
	now := u.applied.Version
	if now >= u.cfg.Speaks || u.Now < u.heardAllAt {
		return
	}
	if names := strings.Join(u.census.Objectors(now+1), ","); names != u.objectors {
		if u.objectors = names; names != "" {
			u.Out.Log(slog.LevelInfo, "the cluster version stays as it is while some nodes hold it or run an older release",
				"cluster_version", uint64(now), "nodes", names)
		}
	}
}

// isHeldBack reports whether the version is known to be staying as it is.
func (u *upgrading) isHeldBack() bool {
	return u.applied.Version >= u.cfg.Speaks || u.cfg.HoldVersion || u.objectors != ""
}

// requireRaised looks at the records that are about to be written.
func (u *upgrading) requireRaised(records []engine.Record) {
	for _, record := range records {
		if raise, ok := apply.ReadRaise(record.Batch); ok && !record.Proof {
			u.require(raise.To)
		}
	}
}

// require shuts older releases out, since this member is about to hold what they
// would misread. They get no more frames from now on, and the journal waits until the
// identity is one that they refuse.
func (u *upgrading) require(v version.Number) {
	if v > u.cfg.Speaks {
		u.halt(version.TooNew("the cluster", v, u.cfg.Speaks))
	}
	if v <= u.identity.Version || u.phase != running {
		return
	}
	u.identity.Version = v
	u.saving++
	u.Do(process.LaneChores, u.identity.Save, func() { u.saving-- })
}

// leastOfPeers returns the version that a peer must speak to be talked to. A sole founder
// shuts nobody out, since the cluster that it must yield to may run an older release.
func (u *upgrading) leastOfPeers() version.Number {
	if u.isSoleFounder() {
		return version.V1
	}
	return u.identity.Version
}

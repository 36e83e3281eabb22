package etcdapi

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/kv/store"
)

const (
	// disputePatience is how long an audit whose digests differ waits for the
	// voters who could say which is right. The next then raises the alarm anyway.
	disputePatience = 30 * time.Second
	// restPerHash is how many times as long as its own hash took the leader waits
	// before the next audit. That bounds the cost, and lets slower members finish.
	restPerHash = 10
)

// A Comparison tells how the members' states compared, as far as this member has
// applied the log. Members are given by name.
type Comparison struct {
	// Applies is false where there is nothing to tell: in a cluster of one, and
	// under an engine that expects lies.
	Applies bool
	// AgreedAt and AgreedRevision are of the last comparison in which every
	// member reported, and all agreed. They are zero if there has been none.
	AgreedAt       time.Time
	AgreedRevision int64
	// BeganAt is of the latest comparison, which may be under way. Silent has
	// the members that have not reported in it, and Differing the outvoted.
	BeganAt           time.Time
	Silent, Differing []string
}

// Comparison returns what is known of the members' agreement. It takes the node's lock.
func (s *Server) Comparison() Comparison {
	audit := s.audit()
	return Comparison{
		Applies:  s.audits() && len(s.node.Status().Members) > 1,
		AgreedAt: timeOf(audit.Agreed), AgreedRevision: audit.Agreed.Revision, BeganAt: timeOf(audit.Began),
		Silent: s.found(audit, store.Silent), Differing: s.found(audit, store.Differs),
	}
}

// audits reports false where members may lie. A report does not prove who made it,
// so one liar could stop all writes. Such an engine compares snapshots itself.
func (s *Server) audits() bool { return !s.byzantine() }

func (s *Server) byzantine() bool {
	kind, _ := engines.Find(s.node.Status().Engine) // the node has started on it
	return kind.Byzantine
}

func (s *Server) audit() (a store.Audit) {
	s.node.ReadLocal(func() { a = s.store.Peek().Audit() })
	return a
}

func timeOf(m store.Moment) time.Time {
	if m == (store.Moment{}) {
		return time.Time{}
	}
	return time.UnixMilli(m.Time)
}

func (s *Server) found(audit store.Audit, verdict store.Verdict) (names []string) {
	for _, f := range audit.Findings {
		if f.Verdict == verdict {
			names = append(names, s.nameOf(f.ID))
		}
	}
	return names
}

// nameOf gives the id of one who is no longer a member, as etcdctl would.
func (s *Server) nameOf(id uint64) string {
	for _, m := range s.node.Status().Members {
		if m.ID == id {
			return m.Name
		}
	}
	return strconv.FormatUint(id, 16)
}

// An auditor plays one member's part in each [store.Audit].
type auditor struct {
	*Server
	interval time.Duration
	started  time.Time
	owesOne  bool // it is to ask for an audit, whoever leads

	latest store.Moment  // the beginning of the latest audit that it has seen
	since  time.Time     // when that was, by this member's clock
	view   *store.View   // its state then, until that is hashed
	report *store.Report // its digest, until that is in the log
	took   time.Duration // the last hash
}

func newAuditor(s *Server) *auditor {
	now := time.Now()
	return &auditor{
		Server: s, interval: cmp.Or(s.cfg.Upkeep.AuditInterval, DefaultAuditInterval),
		started: now, since: now, owesOne: s.cfg.Upkeep.AuditAtStart,
	}
}

func (a *auditor) run() {
	look := lookInterval
	if a.interval > 0 {
		look = min(look, a.interval/4)
	}
	a.repeat(look, func() bool {
		audit := a.follow()
		switch {
		case a.view != nil || a.report != nil:
			a.answer()
		case a.due(audit) && a.catchUp():
			if audit = a.follow(); a.due(audit) {
				a.begin(audit)
			}
		}
		return true
	})
}

// follow returns the latest audit, and forgets its part in any earlier one.
func (a *auditor) follow() (audit store.Audit) {
	var view *store.View
	a.node.ReadLocal(func() { audit, view = a.store.Peek().Audit(), a.store.TakeAudited() })
	if audit.Began != a.latest {
		a.latest, a.since, a.view, a.report = audit.Began, time.Now(), view, nil
		if began := timeOf(audit.Began); began.Before(a.started) {
			a.since = began // or frequent restarts would put audits off for ever
		}
	}
	return audit
}

// answer hashes and reports. It catches up first, since a member that replays its
// log passes audits that are over, or that it has answered in an earlier life.
func (a *auditor) answer() {
	if !a.catchUp() {
		return
	}
	audit, self := a.follow(), a.node.Status().Self.ID
	if !audit.Awaits(self) {
		a.view, a.report = nil, nil
	}
	if a.view != nil {
		start := time.Now()
		digest, err := a.view.Digest(a.running.Err)
		if err != nil {
			return // the server is stopping
		}
		a.view, a.took = nil, time.Since(start)
		a.report = &store.Report{Slot: audit.Began.Slot, Member: self, Digest: digest}
	}
	if a.report != nil && a.proposeUnasked(a.report) == nil {
		a.report = nil
	}
}

func (a *auditor) due(audit store.Audit) bool {
	if a.owesOne || a.wantsRetrial(audit) {
		return true
	}
	wait := a.interval
	if audit.Disputed() && (wait < 0 || wait > disputePatience) {
		wait = disputePatience
	}
	now := a.node.Status()
	return wait > 0 && now.IsLeader() && len(now.Members) > 1 && time.Since(a.since) >= max(wait, restPerHash*a.took)
}

// wantsRetrial reports whether this member was outvoted, its alarm has been disarmed, and no
// audit is under way that would end its quarantine.
func (a *auditor) wantsRetrial(audit store.Audit) (wants bool) {
	self := a.node.Status().Self.ID
	a.node.ReadLocal(func() { wants = a.store.AwaitsAcquittal(self) })
	judged := slices.ContainsFunc(audit.Findings, func(f store.Finding) bool { return f.ID == self && f.Verdict == store.Differs })
	return wants && (judged || time.Since(a.since) >= max(disputePatience, restPerHash*a.took))
}

// begin starts the audit that follows last.
func (a *auditor) begin(last store.Audit) {
	req := &store.StartAudit{Time: time.Now().UnixMilli()}
	for _, m := range a.node.Status().Members {
		req.Members = append(req.Members, store.Auditee{ID: m.ID, Voter: m.Voter})
	}
	if (len(req.Members) > 1 || a.wantsRetrial(last)) && a.proposeUnasked(req) != nil {
		return
	}
	if silent := a.found(last, store.Silent); len(silent) > 0 && !a.owesOne {
		a.cfg.Logger.Warn("the last comparison of states ended without some members' digests", "silent", silent)
	}
	a.owesOne = false
}

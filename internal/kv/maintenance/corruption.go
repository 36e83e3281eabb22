package maintenance

import (
	"slices"
	"strconv"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
)

// restPerHash is how many times as long as its own hash took the leader waits
// before the next check. That bounds the cost, and lets slower members finish.
const restPerHash = 10

// ChecksCorruption reports false where members may lie. A report does not prove who made it,
// so one liar could stop all writes. Such an engine compares snapshots itself.
func ChecksCorruption(m calls.Member) bool { return !m.Status().Byzantine }

// TimeOf returns when a check began, or zero for none.
func TimeOf(m store.Moment) time.Time {
	if m == (store.Moment{}) {
		return time.Time{}
	}
	return time.UnixMilli(m.Time)
}

// Found returns the names of the members on whom a check has passed some verdict.
func Found(m calls.Member, check store.CorruptionCheck, verdict store.Verdict) (names []string) {
	for _, f := range check.Findings {
		if f.Verdict == verdict {
			names = append(names, nameOf(m, f.ID))
		}
	}
	return names
}

// nameOf gives the id of one who is no longer a member, as etcdctl would.
func nameOf(m calls.Member, id uint64) string {
	for _, peer := range m.Peers() {
		if peer.ID == id {
			return peer.Name
		}
	}
	return strconv.FormatUint(id, 16)
}

// A checker plays one member's part in each corruption check, which the store records as a [store.CorruptionCheck].
type checker struct {
	worker
	interval time.Duration
	started  time.Time
	owesOne  bool // it is to ask for a check, whoever leads

	latest store.Moment  // the beginning of the latest check that it has seen
	seenAt time.Time     // when that was, by this member's clock
	view   *store.View   // its state then, until that is hashed
	report *store.Report // its digest, until that is in the log
	took   time.Duration // the last hash
}

func newChecker(w worker, interval time.Duration, owesOne bool) *checker {
	now := w.member.Now()
	return &checker{worker: w, interval: interval, started: now, seenAt: now, owesOne: owesOne}
}

func (c *checker) run() {
	look := c.pace.Look
	if c.interval > 0 {
		look = min(look, c.interval/4)
	}
	c.repeat(look, func() bool {
		check := c.follow()
		switch {
		case c.view != nil || c.report != nil:
			c.answer()
		case c.due(check) && c.catchUp():
			if check = c.follow(); c.due(check) {
				c.begin(check)
			}
		}
		return true
	})
}

// follow returns the latest check, and forgets its part in any earlier one.
func (c *checker) follow() (check store.CorruptionCheck) {
	var view *store.View
	c.member.Local(func(s *store.Store) { check, view = s.Peek().CorruptionCheck(), s.TakeChecked() })
	if check.Began != c.latest {
		c.latest, c.seenAt, c.view, c.report = check.Began, c.member.Now(), view, nil
		if began := TimeOf(check.Began); began.Before(c.started) {
			c.seenAt = began // or frequent restarts would put checks off for ever
		}
	}
	return check
}

// answer hashes and reports. It catches up first, since a member that replays its
// log passes checks that are over, or that it has answered in an earlier life.
func (c *checker) answer() {
	if !c.catchUp() {
		return
	}
	check, self := c.follow(), c.member.Status().ID
	if !check.Awaits(self) {
		c.view, c.report = nil, nil
	}
	if c.view != nil {
		start := c.member.Now()
		digest, err := c.view.Digest(c.running.Err)
		if err != nil {
			return // the member is stopping
		}
		c.view, c.took = nil, c.since(start)
		c.report = &store.Report{Slot: check.Began.Slot, Member: self, Digest: digest}
	}
	if c.report != nil && c.propose(c.report) == nil {
		c.report = nil
	}
}

func (c *checker) due(check store.CorruptionCheck) bool {
	if c.owesOne || c.wantsRetrial(check) {
		return true
	}
	wait := c.interval
	if check.Disputed() && (wait < 0 || wait > c.pace.Dispute) {
		wait = c.pace.Dispute
	}
	return wait > 0 && c.member.Status().Leads && c.since(c.seenAt) >= max(wait, restPerHash*c.took) && len(c.member.Peers()) > 1
}

// wantsRetrial reports whether this member was outvoted, its alarm has been disarmed, and no
// check is under way that would end its quarantine.
func (c *checker) wantsRetrial(check store.CorruptionCheck) (wants bool) {
	self := c.member.Status().ID
	c.member.Local(func(s *store.Store) { wants = s.AwaitsAcquittal(self) })
	judged := slices.ContainsFunc(check.Findings, func(f store.Finding) bool { return f.ID == self && f.Verdict == store.Differs })
	return wants && (judged || c.since(c.seenAt) >= max(c.pace.Dispute, restPerHash*c.took))
}

// begin starts the check that follows last.
func (c *checker) begin(last store.CorruptionCheck) {
	req := &store.StartCheck{Time: c.member.Now().UnixMilli()}
	for _, m := range c.member.Peers() {
		req.Members = append(req.Members, store.Participant{ID: m.ID, Voter: m.Voter})
	}
	if (len(req.Members) > 1 || c.wantsRetrial(last)) && c.propose(req) != nil {
		return
	}
	if silent := Found(c.member, last, store.Silent); len(silent) > 0 && !c.owesOne {
		c.logger.Warn("the last corruption check ended without some members' digests", "silent", silent)
	}
	c.owesOne = false
}

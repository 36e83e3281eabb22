package member

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

const (
	// disputeTimeout is how long a check whose digests differ waits for the
	// voters who could say which is right. The next then raises the alarm anyway.
	disputeTimeout = 30 * time.Second
	// restPerHash is how many times as long as its own hash took the leader waits
	// before the next check. That bounds the cost, and lets slower members finish.
	restPerHash = 10
)

// A CorruptionCheck tells how the members' states compared, as far as this member has
// applied the log. Members are given by name.
type CorruptionCheck struct {
	// Applies is false where there is nothing to tell: in a cluster of one, and
	// under an engine that expects lies.
	Applies bool
	// AgreedAt and AgreedRevision are of the last check in which every
	// member reported, and all agreed. They are zero if there has been none.
	AgreedAt       time.Time
	AgreedRevision int64
	// BeganAt is of the latest check, which may be under way. Silent has
	// the members that have not reported in it, and Differing the outvoted.
	BeganAt           time.Time
	Silent, Differing []string
}

// CorruptionCheck returns what is known of the members' agreement. It takes the node's lock.
func (m *Member) CorruptionCheck() CorruptionCheck {
	var check store.CorruptionCheck
	m.Node.ReadLocal(func() { check = m.store.Peek().CorruptionCheck() })
	return CorruptionCheck{
		Applies:  checksCorruption(m.Node) && len(m.Node.Status().Members) > 1,
		AgreedAt: timeOf(check.Agreed), AgreedRevision: check.Agreed.Revision, BeganAt: timeOf(check.Began),
		Silent: found(m.Node, check, store.Silent), Differing: found(m.Node, check, store.Differs),
	}
}

// checksCorruption reports false where members may lie. A report does not prove who made it,
// so one liar could stop all writes. Such an engine compares snapshots itself.
func checksCorruption(node *synod.Node) bool { return !byzantine(node) }

func timeOf(m store.Moment) time.Time {
	if m == (store.Moment{}) {
		return time.Time{}
	}
	return time.UnixMilli(m.Time)
}

func found(node *synod.Node, check store.CorruptionCheck, verdict store.Verdict) (names []string) {
	for _, f := range check.Findings {
		if f.Verdict == verdict {
			names = append(names, nameOf(node, f.ID))
		}
	}
	return names
}

// nameOf gives the id of one who is no longer a member, as etcdctl would.
func nameOf(node *synod.Node, id uint64) string {
	for _, m := range node.Status().Members {
		if m.ID == id {
			return m.Name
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
	since  time.Time     // when that was, by this member's clock
	view   *store.View   // its state then, until that is hashed
	report *store.Report // its digest, until that is in the log
	took   time.Duration // the last hash
}

func newChecker(w worker, settings Maintenance) *checker {
	now := time.Now()
	return &checker{
		worker: w, interval: cmp.Or(settings.CheckInterval, DefaultCheckInterval),
		started: now, since: now, owesOne: settings.CheckAtStart,
	}
}

func (c *checker) run() {
	look := lookInterval
	if c.interval > 0 {
		look = min(look, c.interval/4)
	}
	repeat(c.running, look, func() bool {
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
	c.node.ReadLocal(func() { check, view = c.store.Peek().CorruptionCheck(), c.store.TakeChecked() })
	if check.Began != c.latest {
		c.latest, c.since, c.view, c.report = check.Began, time.Now(), view, nil
		if began := timeOf(check.Began); began.Before(c.started) {
			c.since = began // or frequent restarts would put checks off for ever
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
	check, self := c.follow(), c.node.Status().Self.ID
	if !check.Awaits(self) {
		c.view, c.report = nil, nil
	}
	if c.view != nil {
		start := time.Now()
		digest, err := c.view.Digest(c.running.Err)
		if err != nil {
			return // the member is stopping
		}
		c.view, c.took = nil, time.Since(start)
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
	if check.Disputed() && (wait < 0 || wait > disputeTimeout) {
		wait = disputeTimeout
	}
	now := c.node.Status()
	return wait > 0 && now.IsLeader() && len(now.Members) > 1 && time.Since(c.since) >= max(wait, restPerHash*c.took)
}

// wantsRetrial reports whether this member was outvoted, its alarm has been disarmed, and no
// check is under way that would end its quarantine.
func (c *checker) wantsRetrial(check store.CorruptionCheck) (wants bool) {
	self := c.node.Status().Self.ID
	c.node.ReadLocal(func() { wants = c.store.AwaitsAcquittal(self) })
	judged := slices.ContainsFunc(check.Findings, func(f store.Finding) bool { return f.ID == self && f.Verdict == store.Differs })
	return wants && (judged || time.Since(c.since) >= max(disputeTimeout, restPerHash*c.took))
}

// begin starts the check that follows last.
func (c *checker) begin(last store.CorruptionCheck) {
	req := &store.StartCheck{Time: time.Now().UnixMilli()}
	for _, m := range c.node.Status().Members {
		req.Members = append(req.Members, store.Participant{ID: m.ID, Voter: m.Voter})
	}
	if (len(req.Members) > 1 || c.wantsRetrial(last)) && c.propose(req) != nil {
		return
	}
	if silent := found(c.node, last, store.Silent); len(silent) > 0 && !c.owesOne {
		c.logger.Warn("the last corruption check ended without some members' digests", "silent", silent)
	}
	c.owesOne = false
}

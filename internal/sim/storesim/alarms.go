package storesim

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/store"
)

// putOverhead is what a put claims of the quota besides its key and value.
const putOverhead = 52

var quotaAlarm = store.Alarm{Kind: store.NoSpace}

// modelAlarms is the naive store's quota, alarms and latest corruption check.
type modelAlarms struct {
	quota  int64 // zero for one that no run reaches
	alarms []store.Alarm
	// mostAlarms is zero for a limit that no run reaches.
	mostAlarms int
	// filled says that quotaAlarm is the store's own, and not a client's.
	filled bool
	tally  tally
	// slot is that of the command being applied.
	slot uint64
	// reliefs counts the times that a full store has found room again.
	reliefs int
}

// raise reports whether the alarm is new, and there was room for it.
func (m *modelAlarms) raise(a store.Alarm) bool {
	if slices.Contains(m.alarms, a) || m.mostAlarms > 0 && len(m.alarms) == m.mostAlarms {
		return false
	}
	m.alarms = append(m.alarms, a)
	return true
}

// blame raises a CORRUPT alarm, if need be in place of the greatest that only a client can have raised.
// Stores diverge only at cluster version 2.
func (m *modelAlarms) blame(member uint64) {
	alarm := store.Alarm{Kind: store.Corrupt, Member: member}
	others := lists.Filter(m.alarms, func(a store.Alarm) bool { return !isCorrupt(a) && a != quotaAlarm })
	if !m.raise(alarm) && !slices.Contains(m.alarms, alarm) && len(others) > 0 {
		m.clear(slices.MaxFunc(others, func(a, b store.Alarm) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Member, b.Member))
		}))
		m.raise(alarm)
	}
}

func (m *modelAlarms) fill() { m.filled = m.raise(quotaAlarm) || m.filled }

// setAlarm runs a client's request. A CORRUPT alarm is disarmed only at cluster version 2.
func (m *model) setAlarm(req *store.SetAlarm) answer {
	switch {
	case req.Raised:
		if m.raise(req.Alarm); !slices.Contains(m.alarms, req.Alarm) {
			return answer{refusal: store.ErrTooManyAlarms}
		}
	case !m.clear(req.Alarm):
		return answer{}
	case isCorrupt(req.Alarm) && !m.corrupt():
		for _, l := range m.leases {
			m.renew(l.id)
		}
	}
	return answer{Result: store.Result{Count: 1}}
}

// clear reports whether the alarm was raised.
func (m *modelAlarms) clear(a store.Alarm) bool {
	before := len(m.alarms)
	m.filled = m.filled && a != quotaAlarm
	m.alarms = slices.DeleteFunc(m.alarms, func(other store.Alarm) bool { return other == a })
	return len(m.alarms) < before
}

func isCorrupt(a store.Alarm) bool { return a.Kind == store.Corrupt }

func (m *modelAlarms) corrupt() bool { return slices.ContainsFunc(m.alarms, isCorrupt) }

// bar returns the refusal with which an alarm meets a request, if one does.
func (m *modelAlarms) bar(req store.Request) error {
	switch req.(type) {
	case store.Op, *store.Compact, *store.Grant, *store.Revoke:
		if m.corrupt() {
			return store.ErrCorrupt
		}
	}
	if slices.ContainsFunc(m.alarms, func(a store.Alarm) bool { return a.Kind == store.NoSpace }) && hasPutOrGrant(req) {
		return store.ErrNoSpace
	}
	return nil
}

func hasPutOrGrant(req store.Request) bool {
	switch req := req.(type) {
	case *store.Put, *store.Grant:
		return true
	case *store.Txn:
		return slices.ContainsFunc(slices.Concat(req.Then, req.Else), func(op store.Op) bool { return hasPutOrGrant(op) })
	}
	return false
}

// claimOf returns the most that an operation could add.
func (m *model) claimOf(op store.Op) (bytes int64) {
	switch op := op.(type) {
	case *store.Put:
		if bytes = int64(putOverhead + len(op.Key) + len(op.Value)); op.IgnoreValue {
			bytes += sizeOf(m.present(store.Span{Key: op.Key})[0])
		}
	case *store.Txn:
		ops, _ := m.choose(op, m.revision())
		for _, inner := range ops {
			bytes += m.claimOf(inner)
		}
	}
	return bytes
}

// admit refuses an operation for any reason but an alarm.
func (m *model) admit(op store.Op) error {
	if err := m.refuse(op); err != nil || m.quota == 0 {
		return err
	}
	return m.claim(m.claimOf(op))
}

// claim raises no alarm for what not even an empty store could take.
func (m *model) claim(bytes int64) error {
	if m.quota == 0 || bytes == 0 || m.bytes()+bytes <= m.quota {
		return nil
	}
	if bytes <= m.quota {
		m.fill()
	}
	return store.ErrNoSpace
}

// relieve clears the alarm once a twentieth of the quota is free.
func (m *model) relieve() {
	if m.filled && m.quota-m.bytes() >= m.quota/20 {
		m.clear(quotaAlarm)
		m.reliefs++
	}
}

// maintain runs the requests of maintenance.
func (m *model) maintain(req store.Request) {
	switch req := req.(type) {
	case *store.SetQuota:
		if m.quota = req.Bytes; m.bytes() > m.quota {
			m.fill()
		}
		m.relieve()
	case *store.StartCheck:
		m.startCheck(req.Members)
	case *store.Report:
		m.report(req)
	}
}

// A tally is the reports of one corruption check.
type tally struct {
	slot    uint64
	asked   []store.Participant
	reports []*store.Report
	blamed  []uint64
}

func (t *tally) reportOf(id uint64) *store.Report {
	found, _ := lists.Find(t.reports, func(r *store.Report) bool { return r.Member == id })
	return found
}

// add takes a report, if the check awaits it.
func (t *tally) add(r *store.Report) bool {
	if r.Slot != t.slot || t.reportOf(r.Member) != nil || !slices.ContainsFunc(t.asked, func(p store.Participant) bool { return p.ID == r.Member }) {
		return false
	}
	t.reports = append(t.reports, r)
	return true
}

func (t *tally) voters(counts func(*store.Report) bool) int {
	return lists.Count(t.asked, func(p store.Participant) bool { return p.Voter && counts(t.reportOf(p.ID)) })
}

// right returns a report that most voters agree with, or nil.
func (t *tally) right() *store.Report {
	found, _ := lists.Find(t.reports, func(r *store.Report) bool {
		agrees := func(other *store.Report) bool { return other != nil && other.Digest == r.Digest }
		return t.voters(agrees) > t.voters(func(other *store.Report) bool { return !agrees(other) })
	})
	return found
}

func (t *tally) undecided() bool {
	return t.right() == nil && slices.ContainsFunc(t.reports, func(r *store.Report) bool { return r.Digest != t.reports[0].Digest })
}

func (t *tally) complete() bool { return t.voters(func(r *store.Report) bool { return r == nil }) == 0 }

func (m *modelAlarms) startCheck(members []store.Participant) {
	if m.tally.slot == m.slot {
		return
	}
	if m.tally.undecided() && !m.tally.complete() {
		m.blame(0)
	}
	m.tally = tally{slot: m.slot, asked: members}
}

func (m *modelAlarms) report(r *store.Report) {
	t := &m.tally
	if !t.add(r) {
		return
	}
	if t.undecided() && t.complete() {
		m.blame(0)
	}
	right := t.right()
	for _, asked := range t.asked { // the order decides who is named if there is room for only some
		if each := t.reportOf(asked.ID); right != nil && each != nil && each.Digest != right.Digest && !slices.Contains(t.blamed, each.Member) {
			t.blamed = append(t.blamed, each.Member)
			m.blame(each.Member)
		}
	}
}

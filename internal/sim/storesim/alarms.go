package storesim

import (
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
	tally  tally
	// slot is that of the command being applied.
	slot uint64
	// reliefs counts the times that a full store has found room again.
	reliefs int
}

func (m *modelAlarms) raise(a store.Alarm) {
	if !slices.Contains(m.alarms, a) {
		m.alarms = append(m.alarms, a)
	}
}

// clear reports whether the alarm was raised.
func (m *modelAlarms) clear(a store.Alarm) bool {
	before := len(m.alarms)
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
	if slices.Contains(m.alarms, quotaAlarm) && hasPutOrGrant(req) {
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
		m.raise(quotaAlarm)
	}
	return store.ErrNoSpace
}

// relieve clears the alarm once a twentieth of the quota is free.
func (m *model) relieve() {
	if slices.Contains(m.alarms, quotaAlarm) && m.quota-m.bytes() >= m.quota/20 {
		m.clear(quotaAlarm)
		m.reliefs++
	}
}

// maintain runs the requests of operators and of maintenance. No client raises an alarm, and
// one is disarmed only at cluster version 2.
func (m *model) maintain(req store.Request) (res store.Result) {
	switch req := req.(type) {
	case *store.SetQuota:
		if m.quota = req.Bytes; m.bytes() > m.quota {
			m.raise(quotaAlarm)
		}
		m.relieve()
	case *store.SetAlarm:
		if m.clear(req.Alarm) {
			res.Count = 1
		}
		for i := 0; res.Count == 1 && !m.corrupt() && i < len(m.leases); i++ {
			m.renew(m.leases[i].id)
		}
	case *store.StartCheck:
		m.startCheck(req.Members)
	case *store.Report:
		m.report(req)
	}
	return res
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
		m.raise(store.Alarm{Kind: store.Corrupt})
	}
	m.tally = tally{slot: m.slot, asked: members}
}

func (m *modelAlarms) report(r *store.Report) {
	t := &m.tally
	if r.Slot != t.slot || t.reportOf(r.Member) != nil || !slices.ContainsFunc(t.asked, func(p store.Participant) bool { return p.ID == r.Member }) {
		return
	}
	if t.reports = append(t.reports, r); t.undecided() && t.complete() {
		m.raise(store.Alarm{Kind: store.Corrupt})
	}
	right := t.right()
	for _, each := range t.reports {
		if right != nil && each.Digest != right.Digest && !slices.Contains(t.blamed, each.Member) {
			t.blamed = append(t.blamed, each.Member)
			m.raise(store.Alarm{Kind: store.Corrupt, Member: each.Member})
		}
	}
}

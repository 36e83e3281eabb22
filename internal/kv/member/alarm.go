package member

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

// Alarms returns those that this member shows: the store's, and perhaps one of its own.
func (m *Member) Alarms() (alarms []store.Alarm) {
	m.Node.ReadLocal(func() { alarms = m.store.Peek().Alarms() })
	return withOwnAlarm(m.Node.Status(), alarms)
}

// withOwnAlarm adds to the store's alarms one that only this member shows. Where
// members may lie, no one of them is allowed to stop the writes of all.
func withOwnAlarm(now synod.Status, alarms []store.Alarm) []store.Alarm {
	if !now.Diverged {
		return alarms
	}
	return append(slices.Clip(alarms), store.Alarm{Kind: store.Corrupt, Member: now.Self.ID})
}

// logAlarms logs the alarms that come and go, whoever changed them.
func (w worker) logAlarms() {
	var known []store.Alarm
	repeat(w.running, lookInterval, func() bool {
		var now []store.Alarm
		w.node.ReadLocal(func() { now = w.store.Peek().Alarms() })
		for _, a := range now {
			if !slices.Contains(known, a) {
				w.logger.Error("an alarm is raised"+alarmAdvice[a.Kind], w.describeAlarm(a)...)
			}
		}
		for _, a := range known {
			if !slices.Contains(now, a) {
				w.logger.Info("an alarm is cleared", w.describeAlarm(a)...)
			}
		}
		known = now
		return true
	})
}

var alarmAdvice = map[store.AlarmKind]string{
	store.NoSpace: ", and puts are refused; delete keys and compact, or raise the quota",
	store.Corrupt: ", and writes are refused; stop the member whose state differs, move its data directory away and keep it, start the member again, and disarm the alarm",
}

func (w worker) describeAlarm(a store.Alarm) []any {
	attrs := []any{"alarm", cmp.Or(alarmNames[a.Kind], strconv.Itoa(int(a.Kind)))}
	if a.Member != 0 {
		attrs = append(attrs, "of", nameOf(w.node, a.Member))
	}
	return attrs
}

// alarmNames are those by which etcd's tools list the alarms.
var alarmNames = map[store.AlarmKind]string{store.NoSpace: "NOSPACE", store.Corrupt: "CORRUPT"}

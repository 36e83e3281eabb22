package maintenance

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/synod/synod/internal/kv/store"
)

// logAlarms logs the alarms that come and go, whoever changed them.
func (w worker) logAlarms() {
	var known []store.Alarm
	w.repeat(w.pace.Look, func() bool {
		var now []store.Alarm
		w.member.Local(func(s *store.Store) { now = s.Peek().Alarms() })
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
	store.NoSpace: ", and puts are refused; delete keys and compact, or raise the quota, or if the alarm names a member, give that more disk",
	store.Corrupt: ", and writes are refused; stop the member whose state differs, move its data directory away and keep it, start the member again, and disarm the alarm",
}

func (w worker) describeAlarm(a store.Alarm) []any {
	attrs := []any{"alarm", cmp.Or(alarmNames[a.Kind], strconv.Itoa(int(a.Kind)))}
	if a.Member != 0 {
		attrs = append(attrs, "of", nameOf(w.member, a.Member))
	}
	return attrs
}

// alarmNames are those by which etcd's tools list the alarms.
var alarmNames = map[store.AlarmKind]string{store.NoSpace: "NOSPACE", store.Corrupt: "CORRUPT"}

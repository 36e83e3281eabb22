package store

import (
	"cmp"
	"slices"

	cluster "github.com/synod/synod/internal/base/version"
)

const maxAlarms = 1024

// An AlarmKind says what is wrong. Kinds other than those below have no effect.
type AlarmKind int64

// The kinds have etcd's numbers.
const (
	// NoSpace refuses the commands that add data.
	NoSpace AlarmKind = 1
	// Corrupt refuses every command that could change keys or end a lease.
	Corrupt AlarmKind = 2
)

// An Alarm is raised in the name of one member, or of none, and acts on all.
type Alarm struct {
	Kind   AlarmKind
	Member uint64
}

func compareAlarms(a, b Alarm) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Member, b.Member))
}

// Alarms returns the raised alarms, by kind and member. They must not be changed.
func (v *View) Alarms() []Alarm { return v.alarms }

// Raised reports whether there is an alarm of this kind.
func (v *View) Raised(kind AlarmKind) bool {
	return slices.ContainsFunc(v.alarms, func(a Alarm) bool { return a.Kind == kind })
}

// HasAlarm reports whether this one is raised.
func (v *View) HasAlarm(a Alarm) bool { return slices.Contains(v.alarms, a) }

// PublishFull calls publish with whether a NOSPACE alarm is raised, whenever that is not as it last said. It starts from false.
func (s *Store) PublishFull(publish func(bool)) {
	s.fullness = fullness{publish: publish}
	s.noteAlarms()
}

type fullness struct {
	full    bool
	publish func(bool) // may be nil
}

func (s *Store) noteAlarms() {
	if f := &s.fullness; f.publish != nil && f.full != s.state.Raised(NoSpace) {
		f.full = !f.full
		f.publish(f.full)
	}
}

// HasNoSpaceFor reports whether a command would be refused for a NOSPACE alarm.
func (v *View) HasNoSpaceFor(req Request) bool { return v.checkAlarms(Unwrap(req)) == ErrNoSpace }

func (v *View) setAlarm(a Alarm, raised bool) (Result, Error) {
	alarms := slices.Clone(v.alarms)
	switch i, found := slices.BinarySearchFunc(alarms, a, compareAlarms); {
	case !found && !raised:
		return Result{}, 0
	case !found && len(alarms) >= v.limits.Alarms:
		return Result{}, ErrTooManyAlarms
	case !found:
		v.alarms = slices.Insert(alarms, i, a)
	case !raised:
		v.alarms = slices.Delete(alarms, i, i+1)
		v.space.full = v.space.full && a != quotaAlarm
	}
	return Result{Count: 1}, 0
}

// raise is for the store's own alarms. It reports false if there are too many. From cluster
// version 2 on, clients' alarms cannot keep out one of corruption: the last of them gives way.
func (v *View) raise(a Alarm) bool {
	if a.Kind == Corrupt && len(v.alarms) >= v.limits.Alarms && !v.HasAlarm(a) && v.clusterVersion >= cluster.V2 {
		for _, other := range slices.Backward(v.alarms) {
			if other.Kind != Corrupt && other != quotaAlarm {
				_, _ = v.setAlarm(other, false) // clearing is never refused
				break
			}
		}
	}
	_, refusal := v.setAlarm(a, true)
	return refusal == 0
}

func (v *View) checkAlarms(req Request) Error {
	switch req.(type) {
	case *Renew, *Tick, *SetAlarm, *SetQuota, *StartCheck, *Report, *Administer, *LogIn, *Refresh:
		return 0
	}
	if v.Raised(Corrupt) {
		return ErrCorrupt
	}
	if v.Raised(NoSpace) && mayGrow(req) && !v.excuses(req) {
		return ErrNoSpace
	}
	return 0
}

// mayGrow reports whether req could add data, whichever way its compares go.
func mayGrow(req Request) bool {
	switch req := req.(type) {
	case *Put, *Grant:
		return true
	case *Txn:
		grows := func(op Op) bool { return mayGrow(op) }
		return slices.ContainsFunc(req.Then, grows) || slices.ContainsFunc(req.Else, grows)
	}
	return false
}

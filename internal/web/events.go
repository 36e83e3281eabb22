package web

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/member"
)

const maxEvents = 50

type event struct {
	finding
	At int64 `json:"at"`
	// Leader says that the event is a new leader, which the charts mark.
	Leader bool `json:"leader,omitempty"`
}

// An eventLog has the latest changes between one look at the cluster and the next.
type eventLog struct {
	last cluster
	list []event // oldest first
}

func (l *eventLog) compare(now time.Time, c cluster) {
	add := func(f finding, leader bool) { l.list = append(l.list, event{f, now.UnixMilli(), leader}) }
	for _, f := range slices.Concat(memberChanges(l.last, c), quorumChanges(l.last, c), lastingChanges(l.last, c)) {
		add(f, false)
	}
	switch {
	case c.Leader != "" && (c.Leader != l.last.Leader || c.Term != l.last.Term):
		add(found(good, "%s leads in %s %d.", c.Leader, c.EpochName, c.Term), true)
	case c.Leader == "" && l.last.Leader != "":
		add(found(warning, "There is no leader."), false)
	}
	l.last, l.list = c, l.list[max(len(l.list)-maxEvents, 0):]
}

func memberChanges(old, c cluster) (changes []finding) {
	if old.Witness == "" && len(old.Members) == 0 {
		return nil // the first look
	}
	for _, m := range c.Members {
		switch i := slices.IndexFunc(old.Members, func(o memberRow) bool { return o.Name == m.Name }); {
		case i < 0 && len(old.Members) > 0:
			changes = append(changes, found(note, "%s has become a member.", m.Name))
		case i < 0 || old.Members[i].State == m.State:
		case old.Members[i].State == stateStopped && m.State != member.StateUp:
			changes = append(changes, found(note, "%s has been started.", m.Name))
		case old.Members[i].State == stateIsolated && m.State == "down":
			changes = append(changes, found(note, "%s is no longer cut off.", m.Name))
		default:
			changes = append(changes, m.stateFinding())
		}
	}
	for _, o := range old.Members {
		if !slices.ContainsFunc(c.Members, func(m memberRow) bool { return m.Name == o.Name }) {
			changes = append(changes, found(note, "%s is no longer a member.", o.Name))
		}
	}
	return changes
}

func quorumChanges(old, c cluster) []finding {
	switch had, has := old.Tolerates >= 0, c.Tolerates >= 0; {
	case old.Witness == "" || c.Witness == "" || had == has:
		return nil
	case has:
		return []finding{found(good, "There is a quorum.")}
	}
	return []finding{found(bad, "The quorum is lost.")}
}

func lastingChanges(old, c cluster) (changes []finding) {
	changes = lists.Filter(c.Findings, func(f finding) bool { return f.lasting && !slices.Contains(old.Findings, f) })
	for _, f := range old.Findings {
		if f.lasting && c.Witness == old.Witness && !slices.Contains(c.Findings, f) {
			changes = append(changes, found(good, "Cleared: %s", f.Text))
		}
	}
	return changes
}

package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// A level says how much something matters. Each has a shape and a colour on the page.
type level string

const (
	good    level = "good"
	note    level = "note"
	warning level = "warning"
	bad     level = "bad"
)

const (
	farBehind  = 1000 // slots
	nearlyFull = 0.9  // of the quota
)

// A finding is a sentence about the cluster.
type finding struct {
	Level level  `json:"level"`
	Text  string `json:"text"`
	// lasting says that Text stays the same for as long as its cause does.
	lasting bool
}

func found(l level, format string, args ...any) finding {
	return finding{Level: l, Text: fmt.Sprintf(format, args...)}
}

func lasting(f finding) finding {
	f.lasting = true
	return f
}

// judge sums up, and says what follows for the cluster's clients.
func judge(c cluster, o member.Overview) (verdict finding, advice string) {
	raised := func(kind store.AlarmKind) bool {
		return slices.ContainsFunc(o.Alarms, func(a store.Alarm) bool { return a.Kind == kind })
	}
	switch {
	case c.Witness == "":
		return found(bad, "Every member is stopped"), "Their data is on disk. Start enough of them for a quorum, and the cluster goes on."
	case len(o.WaitingFor) > 0:
		return found(warning, "Waiting for %s", listOf(lists.Map(o.WaitingFor, legible))), "The cluster forms once every initial member has started."
	case o.ClusterID == 0:
		return found(warning, "Not in a cluster yet"), c.Witness + " is waiting to bootstrap one, or to be let into one."
	case c.Tolerates < 0:
		return found(bad, "No quorum"), fmt.Sprintf("%s needs to hear from %s. Until then it can neither write nor promise a fresh read.",
			c.Witness, more(-c.Tolerates, "voter"))
	case c.Leader == "":
		return found(warning, "Choosing a leader"), "Writes wait until there is one. That usually takes less than a second."
	case raised(store.Corrupt):
		return found(bad, "The members' data differs"), "A member's copy of the store is not what the others hold."
	case raised(store.NoSpace):
		return found(bad, "The store is full"), "Writes that add data are refused. Reads and deletions still work."
	}
	advice = "The cluster can take " + more(c.Tolerates, "failure") + "."
	if c.Tolerates == 0 {
		advice = "The cluster cannot take another failure."
	}
	return c.serving(), advice
}

func (c cluster) serving() finding {
	absent := slices.DeleteFunc(slices.Clone(c.Members), func(m memberRow) bool { return m.State == member.StateUp })
	switch {
	case len(absent) > 2:
		return found(warning, "Serving without %d of its members", len(absent))
	case len(absent) > 0:
		return found(warning, "Serving without %s", listOf(lists.Map(absent, func(m memberRow) string { return m.Name })))
	case slices.ContainsFunc(c.Findings, func(f finding) bool { return f.Level != note }):
		return found(warning, "Serving, but in need of attention")
	}
	return found(good, "Healthy")
}

func findingsOf(c cluster, o member.Overview) []finding {
	findings := []finding{}
	for _, a := range o.Alarms {
		findings = append(findings, lasting(alarmFinding(a, o)))
	}
	for _, name := range o.Conflicts {
		findings = append(findings, lasting(found(bad, "The history of %s conflicts with that of %s. Save the data of both before you empty either.", legible(name), c.Witness)))
	}
	for _, s := range o.Suspects {
		if s.Equivocation != "" {
			findings = append(findings, lasting(found(bad, "%s has told different members different things: %s.", legible(s.Name), legible(s.Equivocation))))
		}
		if s.Forged > 0 {
			findings = append(findings, lasting(found(bad, "%s has sent forged messages.", legible(s.Name))))
		}
	}
	for _, name := range o.CorruptionCheck.Differing {
		findings = append(findings, lasting(found(bad, "The data of %s differs from that of the majority.", legible(name))))
	}
	for _, m := range c.Members {
		findings = append(findings, m.findings(c)...)
	}
	if share := float64(o.Bytes) / float64(o.Quota); o.Quota > 0 && share >= nearlyFull {
		findings = append(findings, found(warning, "The store takes %.0f%% of its quota.", 100*share))
	}
	if o.Observer {
		findings = append(findings, found(note, "%s is an observer: it follows the voters, and is not one of them.", c.Witness))
	}
	return findings
}

func alarmFinding(a store.Alarm, o member.Overview) finding {
	if a.Kind == store.NoSpace {
		return found(bad, "Alarm NOSPACE: delete keys and compact, or raise the quota.")
	}
	name := fmt.Sprintf("member %x", a.Member)
	if i := slices.IndexFunc(o.Members, func(m synod.Member) bool { return m.ID == a.Member }); i >= 0 {
		name = legible(o.Members[i].Name)
	}
	if a.Kind == store.Corrupt {
		return found(bad, "Alarm CORRUPT: the data of %s cannot be trusted.", name)
	}
	return found(warning, "An alarm of unknown kind %d is raised for %s.", a.Kind, name)
}

func (m memberRow) findings(c cluster) (findings []finding) {
	switch {
	case m.State == stateIsolated && m.Role == "leader":
		return []finding{found(warning, "%s is cut off from the others. It believes that it leads, but can decide nothing.", m.Name)}
	case m.State != member.StateUp:
		return []finding{m.stateFinding()}
	case m.Lag >= farBehind:
		findings = append(findings, found(warning, "%s is %d slots behind.", m.Name, m.Lag))
	}
	if m.Skewed {
		findings = append(findings, found(warning, "The clocks of %s and %s differ by %v. The cluster does not mind, but logs and certificates do.",
			m.Name, c.Witness, m.Skew.Abs().Round(100*time.Millisecond)))
	}
	return findings
}

func (m memberRow) stateFinding() finding {
	switch m.State {
	case member.StateUp:
		return found(good, "%s is up.", m.Name)
	case stateStopped:
		return found(warning, "%s is stopped.", m.Name)
	case stateIsolated:
		return found(warning, "%s is cut off from the others.", m.Name)
	case member.StateForked:
		return found(bad, "%s has another history.", m.Name)
	case "stalled":
		return found(bad, "The disk of %s has hung.", m.Name)
	case "unstarted":
		return found(warning, "%s has been added, but has yet to show up.", m.Name)
	}
	return found(warning, "%s does not answer.", m.Name)
}

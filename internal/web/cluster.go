package web

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/member"
)

// The states of a member that are known only in its own process.
const (
	stateStopped  = "stopped"
	stateIsolated = "isolated"
)

// A cluster is how things stand. Its names have been made legible.
type cluster struct {
	// Witness is the member whose view this is. It is empty if all are stopped.
	Witness   string      `json:"witness"`
	Engine    string      `json:"engine"`
	EpochName string      `json:"epochName"`
	Term      uint64      `json:"term"`
	Leader    string      `json:"leader"`
	Tolerates int         `json:"tolerates"`
	Members   []memberRow `json:"members"`
	Version   int         `json:"clusterVersion"`

	Revision int64 `json:"revision"`
	Keys     int64 `json:"keys"`
	Bytes    int64 `json:"bytes"`
	Quota    int64 `json:"quota"`

	Verdict  finding   `json:"verdict"`
	Advice   string    `json:"advice"`
	Findings []finding `json:"findings"`
}

type memberRow struct {
	member.Health
	// Ours says that it is in this process. It may be Isolated while its State is stopped.
	Ours     bool `json:"ours"`
	Isolated bool `json:"isolated"`
}

func (m memberRow) isGone() bool { return m.State == stateStopped || m.State == stateIsolated }

// A testimony is the view of a running member.
type testimony struct {
	member.Overview
	isolated bool
}

// describe takes the view of the best placed member, and adds what is known of each local member.
func describe(locals []Local) cluster {
	var all []testimony
	for _, local := range locals {
		if local.Source != nil {
			all = append(all, testimony{local.Source.Overview(), local.Isolated})
		}
	}
	var o member.Overview
	if len(all) > 0 {
		o = slices.MaxFunc(all, byPlacing).Overview
	}
	c := cluster{
		Witness: legible(o.Self.Name), Engine: o.Engine, EpochName: epochName(o.Engine), Term: o.Term, Leader: legible(o.Leader.Name),
		Tolerates: o.Tolerates, Revision: o.Revision, Keys: o.Keys, Bytes: o.Bytes, Quota: o.Quota,
		Members: membersOf(o, locals, all), Version: o.ClusterVersion,
	}
	if slices.ContainsFunc(c.Members, func(m memberRow) bool { return m.Name == c.Leader && m.isGone() }) {
		c.Leader = "" // though the others have yet to replace it
	}
	c.Findings = findingsOf(c, o)
	c.Verdict, c.Advice = judge(c, o)
	return c
}

// byPlacing prefers a member that hears a quorum, and of those the newest leader.
func byPlacing(a, b testimony) int {
	rank := func(t testimony) []uint64 {
		return []uint64{one(!t.isolated), one(t.Tolerates >= 0), one(t.Leader.Name != ""), t.Term, one(t.IsLeader())}
	}
	return slices.Compare(rank(a), rank(b))
}

func one(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func membersOf(o member.Overview, locals []Local, all []testimony) []memberRow {
	members := lists.Map(o.Health, func(h member.Health) memberRow { return memberRow{Health: h} })
	find := func(name string) int {
		return slices.IndexFunc(members, func(m memberRow) bool { return m.Name == name })
	}
	for _, t := range all {
		if i := find(t.Self.Name); i >= 0 {
			members[i].Term = t.Term // which is fresher than its last answer
			if t.IsLeader() {        // as it believes, even if another has taken over
				members[i].Role = "leader"
			}
		}
	}
	for _, local := range locals {
		if local.Name == "" {
			continue
		}
		if find(local.Name) < 0 {
			members = append(members, memberRow{Health: member.Health{Name: local.Name, State: "unstarted"}})
		}
		m := &members[find(local.Name)]
		switch m.Ours, m.Isolated = true, local.Isolated; {
		case local.Source == nil:
			m.State, m.Role = stateStopped, ""
		case local.Isolated && len(locals) > 1:
			m.State = stateIsolated
		}
	}
	for i := range members {
		members[i].Name, members[i].Build = legible(members[i].Name), legible(members[i].Release())
	}
	slices.SortFunc(members, func(a, b memberRow) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name)) // n2 before n10
	})
	return members
}

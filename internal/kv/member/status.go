package member

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/clock/offset"
	"github.com/synod/synod/internal/kv/store"
)

// Health is a member as the node sees it. Its JSON is part of package admin's API, with durations in nanoseconds.
type Health struct {
	Name string `json:"name"`
	// Role is leader, follower, candidate or learner.
	Role string `json:"role"`
	// State is up, stalled, forked, down or unstarted.
	State     string        `json:"state"`
	Term      uint64        `json:"term"`
	Lag       uint64        `json:"lag"`
	RoundTrip time.Duration `json:"round_trip_ns"`
	Skew      time.Duration `json:"skew_ns"`
	SkewBound time.Duration `json:"skew_bound_ns"`
	Skewed    bool          `json:"skewed,omitempty"`
	// These are the member's [synod.Release].
	Build             string `json:"version"`
	MaxClusterVersion int    `json:"max_cluster_version"`
	HoldsVersion      bool   `json:"holds_version,omitempty"`
}

// Release names the member's build for people.
func (h Health) Release() string {
	if h.MaxClusterVersion == 1 {
		return "first release"
	}
	return cmp.Or(h.Build, "unknown")
}

// The State of a member that is well, and of one whose history conflicts with this node's.
const (
	StateUp     = "up"
	StateForked = "forked"
)

// HealthOf returns the health of m, as a node whose status is now sees it.
func HealthOf(now synod.Status, m synod.Member) Health {
	peer := synod.PeerStatus{Answers: m.Name == now.Self.Name, Term: now.Term, Lag: now.Decided - min(now.Applied, now.Decided)}
	if peer.Answers {
		peer.Release = now.Release
	}
	if i := slices.IndexFunc(now.Peers, func(p synod.PeerStatus) bool { return p.Name == m.Name }); i >= 0 {
		peer = now.Peers[i]
	}
	h := Health{
		Name: m.Name, Role: "learner", State: StateUp, Term: peer.Term, Lag: peer.Lag,
		RoundTrip: peer.RoundTrip, Skew: peer.Skew, SkewBound: peer.SkewBound, Skewed: offset.Alarming(peer.Skew, peer.SkewBound),
		Build: peer.Release.Build, MaxClusterVersion: peer.Release.MaxClusterVersion, HoldsVersion: peer.Release.HoldsVersion,
	}
	switch {
	case m.Name == now.Leader.Name:
		h.Role = "leader"
	case m.Voter:
		h.Role = "follower"
	case m.Candidate:
		h.Role = "candidate"
	}
	switch {
	case !m.Started:
		h.State = "unstarted"
	case slices.Contains(now.Conflicts, m.Name):
		h.State = StateForked
	case !peer.Answers:
		h.State = "down"
	case peer.Stalled:
		h.State = "stalled"
	}
	return h
}

// HealthOfAll returns the health of each member, in order.
func HealthOfAll(now synod.Status) (all []Health) {
	for _, m := range now.Members {
		all = append(all, HealthOf(now, m))
	}
	return all
}

// Usage is how much a member's copy of the store holds. A Quota of 0 is none.
type Usage struct{ Revision, Bytes, Quota int64 }

// Usage takes the node's lock.
func (m *Member) Usage() (u Usage) {
	m.Node.ReadLocal(func() {
		v := m.store.Peek()
		u = Usage{Revision: v.Revision(), Bytes: v.Bytes(), Quota: v.Quota()}
	})
	return u
}

// An Overview is what a member can tell without asking any other.
type Overview struct {
	synod.Status
	Usage
	Keys            int64
	Health          []Health // in the order of Members
	Alarms          []store.Alarm
	CorruptionCheck CorruptionCheck
}

// Overview takes the node's lock.
func (m *Member) Overview() Overview {
	now := m.Node.Status()
	var keys int
	m.Node.ReadLocal(func() { keys = m.store.Peek().Keys() })
	return Overview{
		Status: now, Usage: m.Usage(), Keys: int64(keys),
		Health: HealthOfAll(now), Alarms: m.Alarms(), CorruptionCheck: m.CorruptionCheck(),
	}
}

// CheckQuorum refuses a change after which no majority of the voters would be up,
// even if every newcomer starts. The engine would never make it; this saves the
// caller from waiting to find that out.
func CheckQuorum(now synod.Status, change synod.Change) error {
	among := func(peers []synod.Peer, name string) bool {
		return slices.ContainsFunc(peers, func(p synod.Peer) bool { return p.Name == name })
	}
	voters := len(change.Voters)
	var unwell []string
	for _, m := range now.Members {
		stays := m.Voter && !slices.Contains(change.Remove, m.Name) && !among(change.Learners, m.Name)
		if listed := among(change.Voters, m.Name); !listed && !stays {
			continue
		} else if !listed {
			voters++
		}
		if state := HealthOf(now, m).State; m.Voter && state != StateUp {
			unwell = append(unwell, fmt.Sprintf("%s is %s", m.Name, state))
		}
	}
	if len(unwell) == 0 || voters-len(unwell) > voters/2 {
		return nil
	}
	return fmt.Errorf("the change would lose the quorum: it leaves %d voters, and %s", voters, strings.Join(unwell, ", and "))
}

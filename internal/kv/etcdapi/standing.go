package etcdapi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/clock/offset"
)

// outlook is the node's status as etcd's clients are shown it. An observer poses
// as a cluster of one, or they would find the voters, and wander to a traitor.
func (s *Server) outlook() synod.Status {
	now := s.node.Status()
	if now.Observer {
		now.Self.Voter = true // clients pass over a learner
		now.Members = []synod.Member{now.Self}
		if now.Leader.Name != "" {
			now.Leader = now.Self
		}
	}
	return now
}

// Standing is what a node knows of itself that etcd's Status has no field for.
// It goes with that reply, as JSON in the header standingKey.
type Standing struct {
	// Build is empty, and ClusterVersion 1, from the first release, which tells neither.
	Build          string `json:"build"`
	ClusterVersion int    `json:"cluster_version"`
	Observer       bool   `json:"observer,omitempty"`
	// Leader is the name of the real one, also at an observer.
	Leader string `json:"leader,omitempty"`
	// Tolerates is [synod.Status.Tolerates].
	Tolerates int            `json:"tolerates"`
	Members   []MemberHealth `json:"members,omitempty"`
	Suspects  []Suspect      `json:"suspects,omitempty"`
	// Compared is missing where the members do not compare their states.
	Compared *Compared `json:"compared,omitempty"`
	// Received and Sent are the node's wall clock as it took the call and as it
	// answered, in Unix nanoseconds.
	Received int64 `json:"received"`
	Sent     int64 `json:"sent"`
}

// Compared is the last comparison in which all members agreed; zero if there was none.
type Compared struct {
	At       time.Time `json:"at,omitzero"`
	Revision int64     `json:"revision"`
}

// MemberHealth is a member as the node sees it. Durations are in nanoseconds.
type MemberHealth struct {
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
func (h MemberHealth) Release() string {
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

func healthOf(now synod.Status, m synod.Member) MemberHealth {
	peer := synod.PeerStatus{Answers: m.Name == now.Self.Name, Term: now.Term, Lag: now.Decided - min(now.Applied, now.Decided)}
	if peer.Answers {
		peer.Release = now.Release
	}
	if i := slices.IndexFunc(now.Peers, func(p synod.PeerStatus) bool { return p.Name == m.Name }); i >= 0 {
		peer = now.Peers[i]
	}
	h := MemberHealth{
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

// A Suspect is a [synod.Suspect].
type Suspect struct {
	Name         string `json:"name"`
	Forged       uint64 `json:"forged"`
	OutOfWindow  uint64 `json:"out_of_window"`
	Equivocation string `json:"equivocation,omitempty"`
}

const standingKey = "synod-standing-bin"

func (s *Server) sendStanding(ctx context.Context, received time.Time) error {
	now := s.node.Status()
	standing := Standing{
		Build: now.Release.Build, ClusterVersion: now.ClusterVersion,
		Observer: now.Observer, Leader: now.Leader.Name, Tolerates: now.Tolerates, Received: received.UnixNano(),
	}
	for _, m := range now.Members {
		standing.Members = append(standing.Members, healthOf(now, m))
	}
	for _, suspect := range now.Suspects {
		standing.Suspects = append(standing.Suspects, Suspect(suspect))
	}
	if c := s.Comparison(); c.Applies {
		standing.Compared = &Compared{At: c.AgreedAt.UTC(), Revision: c.AgreedRevision}
	}
	standing.Sent = time.Now().UnixNano()
	encoded, err := json.Marshal(standing)
	if err != nil {
		return err
	}
	return grpc.SetHeader(ctx, metadata.Pairs(standingKey, string(encoded)))
}

// ReadStanding finds the Standing in the header of a reply to Status. Without one
// it is zero.
func ReadStanding(header metadata.MD) (standing Standing, err error) {
	if values := header.Get(standingKey); len(values) > 0 {
		standing.ClusterVersion = 1
		err = json.Unmarshal([]byte(values[0]), &standing)
	}
	return standing, err
}

// Package admin is what Synod's commands ask of a member beyond etcd's API, at both ends:
// its own status, a change of several members at once, and a backup that may be stale.
//
// Its bytes must stay as they are: the names of methods and metadata, the JSON, and the
// status codes. During an upgrade, today's commands talk to the last release's members.
//
//rules:class free
package admin

import (
	"context"
	"encoding/json"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
)

const (
	// Service has one method, since etcd's Cluster service changes one nameless member at a time.
	Service = "synod.Members"
	// ChangeMethod takes a [Change], as JSON in a BytesValue, and returns an Empty.
	ChangeMethod = "Change"
	// AllowStaleKey is the metadata by which a call for a backup accepts one from a member
	// that cannot prove that it is current.
	AllowStaleKey = "synod-allow-stale"
)

// A Change is a [synod.Change] with peer URLs in place of addresses.
type Change struct {
	Voters     []Peer   `json:"voters,omitempty"`
	Learners   []Peer   `json:"learners,omitempty"`
	Candidates []Peer   `json:"candidates,omitempty"`
	Moves      []Peer   `json:"moves,omitempty"`
	Remove     []string `json:"remove,omitempty"`
	// DryRun only checks that the change would keep the quorum.
	DryRun bool `json:"dry_run,omitempty"`
}

// A Peer that is a member already may leave out its URL.
type Peer struct {
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
}

// ChangeMembers asks a member to make a change. It is safe to call again.
func ChangeMembers(ctx context.Context, conn grpc.ClientConnInterface, change Change) error {
	encoded, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return conn.Invoke(ctx, "/"+Service+"/"+ChangeMethod, wrapperspb.Bytes(encoded), new(emptypb.Empty))
}

// ReadChange decodes a call of ChangeMethod. addrOf returns the address in a peer URL.
func ReadChange(encoded []byte, addrOf func(url string) (string, error)) (change synod.Change, dryRun bool, err error) {
	var asked Change
	if err := json.Unmarshal(encoded, &asked); err != nil {
		return change, false, status.Errorf(codes.InvalidArgument, "synod: the change is malformed: %v", err)
	}
	addressed := func(peers []Peer) (converted []synod.Peer) {
		for _, p := range peers {
			peer := synod.Peer{Name: p.Name}
			if p.URL != "" && err == nil {
				peer.Addr, err = addrOf(p.URL)
			}
			converted = append(converted, peer)
		}
		return converted
	}
	change = synod.Change{
		Voters: addressed(asked.Voters), Learners: addressed(asked.Learners),
		Candidates: addressed(asked.Candidates), Moves: addressed(asked.Moves), Remove: asked.Remove,
	}
	return change, asked.DryRun, err
}

// statusKey is the header in which a reply to etcd's Status carries a [Status], as etcd's has no fields for it.
const statusKey = "synod-standing-bin"

// Status is what a member tells the command line of itself and of the others, as JSON.
type Status struct {
	// Build is empty, and ClusterVersion 1, from the first release, which tells neither.
	Build          string `json:"build"`
	ClusterVersion int    `json:"cluster_version"`
	Observer       bool   `json:"observer,omitempty"`
	// Leader is the name of the real one, also at an observer.
	Leader string `json:"leader,omitempty"`
	// Tolerates is [synod.Status.Tolerates].
	Tolerates int             `json:"tolerates"`
	Members   []member.Health `json:"members,omitempty"`
	Suspects  []Suspect       `json:"suspects,omitempty"`
	// Compared is missing where the members do not compare their states.
	Compared *Compared `json:"compared,omitempty"`
	// Received and Sent are the node's wall clock as it took the call and as it
	// answered, in Unix nanoseconds.
	Received int64 `json:"received"`
	Sent     int64 `json:"sent"`
}

// Compared is the last corruption check in which all members agreed; zero if there was none.
type Compared struct {
	At       time.Time `json:"at,omitzero"`
	Revision int64     `json:"revision"`
}

// A Suspect is a [synod.Suspect].
type Suspect struct {
	Name         string `json:"name"`
	Forged       uint64 `json:"forged"`
	OutOfWindow  uint64 `json:"out_of_window"`
	Equivocation string `json:"equivocation,omitempty"`
}

// statusOf describes a member to a caller whose request was received at the given time.
func statusOf(m *member.Member, received time.Time) Status {
	now := m.Node.Status()
	status := Status{
		Build: now.Release.Build, ClusterVersion: now.ClusterVersion, Observer: now.Observer, Leader: now.Leader.Name,
		Tolerates: now.Tolerates, Members: member.HealthOfAll(now), Received: received.UnixNano(),
	}
	for _, suspect := range now.Suspects {
		status.Suspects = append(status.Suspects, Suspect(suspect))
	}
	if c := m.CorruptionCheck(); c.Applies {
		status.Compared = &Compared{At: c.AgreedAt.UTC(), Revision: c.AgreedRevision}
	}
	status.Sent = time.Now().UnixNano()
	return status
}

// TellStatus puts a member's status in the header of its reply to a call.
func TellStatus(call context.Context, m *member.Member, received time.Time) error {
	encoded, err := json.Marshal(statusOf(m, received))
	if err != nil {
		return err
	}
	return grpc.SetHeader(call, metadata.Pairs(statusKey, string(encoded)))
}

// AskStatus calls etcd's Status, and returns the member's own as well.
func AskStatus(ctx context.Context, conn grpc.ClientConnInterface) (reply *pb.StatusResponse, own Status, err error) {
	var header metadata.MD
	if reply, err = pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{}, grpc.Header(&header)); err == nil {
		own, err = ReadStatus(header)
	}
	return reply, own, err
}

// ReadStatus finds the member's own status in the header of a reply to Status. Without one it is zero.
func ReadStatus(header metadata.MD) (own Status, err error) {
	if values := header.Get(statusKey); len(values) > 0 {
		own.ClusterVersion = 1
		err = json.Unmarshal([]byte(values[0]), &own)
	}
	return own, err
}

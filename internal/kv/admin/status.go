package admin

import (
	"context"
	"encoding/json"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod/internal/kv/member"
)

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

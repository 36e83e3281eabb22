package clustercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/member"
)

// StatusFlags say which members to ask how they are.
type StatusFlags struct {
	Client  kvclient.Flags
	Cluster bool
}

// NewStatus returns the command status.
func NewStatus() *cobra.Command {
	f := &StatusFlags{}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the members' health, and how many more may fail",
		Long: `Show each endpoint's role and progress, then every member's state, lag and clock,
and how many more failures the cluster can take. The exit status is 1 if an endpoint
does not answer, knows no leader, reports an alarm or a conflicting history, or has
caught a voter lying, or if the endpoints are not all of one cluster.`,
		Example: `  synod status --cluster
  synod status --endpoints 127.0.0.1:2379,127.0.0.1:2381 --json`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	f.Client.Register(cmd)
	cmd.Flags().BoolVar(&f.Cluster, "cluster", false, "ask every member that the endpoints know of")
	return cmd
}

// A Report is what one endpoint says of itself.
type Report struct {
	Endpoint string `json:"endpoint"`
	Name     string `json:"name"`
	ID       string `json:"id"`
	Role     string `json:"role"`
	Leader   string `json:"leader"`
	Term     uint64 `json:"term"`
	Revision int64  `json:"revision"`
	Applied  uint64 `json:"applied"`
	Size     int64  `json:"size"`
	Error    string `json:"error,omitempty"`

	Version        string `json:"version"`
	ClusterVersion int    `json:"cluster_version"`
	ClusterID      string `json:"cluster_id"`

	// These are missing if the endpoint does not answer, or has no cluster yet.
	Tolerates *int            `json:"tolerates,omitempty"`
	Members   []member.Health `json:"members,omitempty"`
	Compared  *admin.Compared `json:"compared,omitempty"`
	Suspects  []admin.Suspect `json:"suspects,omitempty"`

	listed []*pb.Member
}

// Reports has one for each endpoint.
type Reports []Report

func (f *StatusFlags) run(cmd *cobra.Command) error {
	if err := f.Client.Check(); err != nil {
		return err
	}
	all := f.AskAll(cmd.Context(), f.Client.Endpoints)
	if members := all.MemberEndpoints(&f.Client); f.Cluster && len(members) > 0 && all.oneCluster() == nil {
		all = f.AskAll(cmd.Context(), members)
	}
	if err := command.Show(cmd, all); err != nil {
		return err
	}
	if err := all.oneCluster(); err != nil {
		return err
	}
	return all.verdict()
}

// roleUnknown is that of a member that answers, but not to this caller.
const roleUnknown = "unknown"

// verdict puts an endpoint that is known to be unhealthy before one that would not tell.
func (all Reports) verdict() (untold error) {
	for _, r := range all {
		switch {
		case r.Role == roleUnknown && untold == nil:
			untold = fmt.Errorf("%s answers, but did not give its status: %s", r.Endpoint, r.Error)
		case r.Role != roleUnknown && r.Error != "":
			return fmt.Errorf("%s is not healthy: %s", r.Endpoint, r.Error)
		}
	}
	return untold
}

// oneCluster fails if two endpoints belong to different clusters. Each may look healthy.
func (all Reports) oneCluster() error {
	var first Report
	for _, r := range all {
		switch {
		case r.ClusterID == "":
		case first.ClusterID == "":
			first = r
		case r.ClusterID != first.ClusterID:
			return fmt.Errorf("these are two clusters: %s is of cluster %s, and %s of cluster %s; a client that is given both sees two different stores",
				first.Endpoint, first.ClusterID, r.Endpoint, r.ClusterID)
		}
	}
	return nil
}

// AskAll asks the endpoints at once, and returns a report for each.
func (f *StatusFlags) AskAll(ctx context.Context, endpoints []string) Reports {
	all := make(Reports, len(endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range endpoints {
		asking.Go(func() {
			all[i] = Report{Endpoint: endpoint, Role: "unreachable"}
			if err := f.ask(ctx, &all[i]); err != nil {
				all[i].Error = err.Error()
			}
		})
	}
	asking.Wait()
	return all
}

var errNoLogin = errors.New("no leader, and without one nobody can log in to see more; start the members that are down, or see /metrics")

// ask does not try to log in at a member that has no leader. That may answer all the same,
// if authentication is off or a certificate names the caller.
func (f *StatusFlags) ask(ctx context.Context, r *Report) error {
	client, err := f.Client.Dial(ctx, r.Endpoint)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, f.Client.CommandTimeout)
	defer cancel()
	// Anybody may make this call.
	_, err = healthpb.NewHealthClient(client.ActiveConnection()).Check(clientv3.WithRequireLeader(ctx), &healthpb.HealthCheckRequest{})
	leaderless := errors.Is(err, rpctypes.ErrGRPCNoLeader)
	if !leaderless && ctx.Err() == nil {
		if client, err = f.Client.LogIn(ctx, client); err != nil {
			r.Role = roleUnknown
			return err
		}
	}
	defer kvclient.HangUp(client)
	err = f.describe(ctx, client, r)
	if leaderless && errors.Is(err, kvclient.ErrNoUser) {
		r.Role, err = "leaderless", errNoLogin
	} else if _, refused := errors.AsType[kvclient.RefusalError](err); refused {
		r.Role = roleUnknown
	}
	return err
}

func (f *StatusFlags) describe(ctx context.Context, client *clientv3.Client, r *Report) error {
	// Serializable, so that a member with no leader can still be asked.
	list, err := client.MemberList(ctx, clientv3.WithSerializable())
	if err != nil {
		return f.Client.Explain(err)
	}
	status, own, err := admin.AskStatus(ctx, client.ActiveConnection())
	if err != nil {
		return f.Client.Explain(err)
	}
	r.fill(status, list.Members)
	if r.Suspects, r.Members, r.Compared = own.Suspects, own.Members, own.Compared; len(r.Members) > 0 {
		r.Tolerates = &own.Tolerates
	}
	r.Version, r.ClusterVersion = own.Build, own.ClusterVersion
	if own.Observer {
		r.Role, r.Leader = "observer", own.Leader
	}
	return nil
}

func (r *Report) fill(status *pb.StatusResponse, members []*pb.Member) {
	self := status.GetHeader().GetMemberId()
	r.ID, r.listed = strconv.FormatUint(self, 16), members
	if id := status.GetHeader().GetClusterId(); id != 0 {
		r.ClusterID = strconv.FormatUint(id, 16)
	}
	r.Term, r.Revision = status.RaftTerm, status.GetHeader().GetRevision()
	r.Applied, r.Size = status.RaftAppliedIndex, status.DbSize
	r.Error = strings.ReplaceAll(strings.Join(status.Errors, ", "), "etcdserver: ", "")
	for _, m := range members {
		if m.ID == self {
			r.Name = m.Name
		}
		if m.ID == status.Leader {
			r.Leader = m.Name
		}
	}
	switch {
	case status.Leader == 0:
		r.Role, r.Error = "leaderless", cmp.Or(r.Error, "no leader")
	case status.Leader == self:
		r.Role = "leader"
	case status.IsLearner:
		r.Role = "learner"
	default:
		r.Role = "follower"
	}
}

// MemberEndpoints returns an endpoint for each member that has published one,
// in order of name, according to the first report that lists any.
func (all Reports) MemberEndpoints(client *kvclient.Flags) (endpoints []string) {
	for _, r := range all {
		slices.SortFunc(r.listed, func(a, b *pb.Member) int { return cmp.Compare(a.Name, b.Name) })
		for _, m := range r.listed {
			if len(m.ClientURLs) == 0 {
				continue
			}
			if p, ok := client.Follow(m.ClientURLs[0]); ok {
				endpoints = append(endpoints, p.Endpoint())
			}
		}
		if len(endpoints) > 0 {
			break
		}
	}
	return endpoints
}

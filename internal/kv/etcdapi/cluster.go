package etcdapi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/member"
)

// Changes adjusts which changes of members etcd's calls may ask for.
type Changes struct {
	// MaxLearners bounds the learners that are not to become voters by themselves, as far
	// as this member has heard. Zero is no bound, and a negative number allows none.
	MaxLearners int
	// Unchecked passes on a change that seems to lose the quorum. If it would, the engine never makes it.
	Unchecked bool
}

func (c Changes) admitsLearner(members []synod.Member) bool {
	learners := lists.Filter(members, func(m synod.Member) bool { return !m.Voter && !m.Candidate })
	return c.MaxLearners == 0 || len(learners) < c.MaxLearners
}

type clusterService struct {
	pb.UnimplementedClusterServer
	*backend
}

func (s clusterService) MemberList(ctx context.Context, r *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	if r.Linearizable {
		if err := s.Barrier(ctx, auth.NeedName); err != nil {
			return nil, memberError(err)
		}
	}
	return &pb.MemberListResponse{Header: s.header(0), Members: s.listMembers()}, nil
}

// MemberAdd makes even a voter a learner at first, so that one which never starts
// cannot cost the cluster its quorum. The reply has what it is to become, since it needs no promotion.
func (s clusterService) MemberAdd(ctx context.Context, r *pb.MemberAddRequest) (*pb.MemberAddResponse, error) {
	addr, err := s.vacantAddr(ctx, r.PeerURLs, 0)
	if err != nil {
		return nil, err
	}
	change := synod.Change{Candidates: []synod.Peer{{Addr: addr}}}
	if r.IsLearner {
		if !s.cfg.Changes.admitsLearner(s.node.Status().Members) {
			return nil, rpctypes.ErrGRPCTooManyLearners
		}
		change = synod.Change{Learners: change.Candidates}
	}
	if err := s.changeAsEtcd(ctx, change); err != nil {
		return nil, err
	}
	reply := &pb.MemberAddResponse{Header: s.header(0), Members: s.listMembers()}
	i := slices.IndexFunc(reply.Members, func(m *pb.Member) bool { return m.PeerURLs[0] == s.peerURL(addr) })
	if i < 0 {
		return nil, rpctypes.ErrGRPCMemberNotFound // someone has removed it again
	}
	reply.Member = reply.Members[i]
	reply.Member.IsLearner = r.IsLearner
	return reply, nil
}

func (s clusterService) MemberRemove(ctx context.Context, r *pb.MemberRemoveRequest) (*pb.MemberRemoveResponse, error) {
	m, err := s.memberByID(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	if m.Voter && !slices.ContainsFunc(s.node.Status().Members, func(other synod.Member) bool { return other.Voter && other.ID != m.ID }) {
		return nil, rpctypes.ErrGRPCMemberNotEnoughStarted
	}
	if err := s.changeAsEtcd(ctx, synod.Change{Remove: []string{m.Name}}); err != nil {
		return nil, err
	}
	return &pb.MemberRemoveResponse{Header: s.header(0), Members: s.listMembers()}, nil
}

func (s clusterService) MemberUpdate(ctx context.Context, r *pb.MemberUpdateRequest) (*pb.MemberUpdateResponse, error) {
	m, err := s.memberByID(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	addr, err := s.vacantAddr(ctx, r.PeerURLs, m.ID)
	if err == nil {
		err = s.changeAsEtcd(ctx, synod.Change{Moves: []synod.Peer{{Name: m.Name, Addr: addr}}})
	}
	if err != nil {
		return nil, err
	}
	return &pb.MemberUpdateResponse{Header: s.header(0), Members: s.listMembers()}, nil
}

func (s clusterService) MemberPromote(ctx context.Context, r *pb.MemberPromoteRequest) (*pb.MemberPromoteResponse, error) {
	m, err := s.memberByID(ctx, r.ID)
	switch {
	case err != nil:
		return nil, err
	case m.Voter:
		return nil, rpctypes.ErrGRPCMemberNotLearner
	case member.HealthOf(s.node.Status(), m).State != member.StateUp:
		return nil, rpctypes.ErrGRPCLearnerNotReady
	}
	if err := s.changeAsEtcd(ctx, synod.Change{Voters: []synod.Peer{{Name: m.Name}}}); err != nil {
		return nil, err
	}
	return &pb.MemberPromoteResponse{Header: s.header(0), Members: s.listMembers()}, nil
}

// MoveLeader, unlike etcd's, may be sent to any member.
func (s maintenanceService) MoveLeader(ctx context.Context, r *pb.MoveLeaderRequest) (*pb.MoveLeaderResponse, error) {
	m, err := s.memberByID(ctx, r.TargetID)
	if errors.Is(err, rpctypes.ErrGRPCMemberNotFound) || err == nil && !m.Voter {
		return nil, rpctypes.ErrGRPCBadLeaderTransferee
	} else if err != nil {
		return nil, err
	}
	if state := member.HealthOf(s.node.Status(), m).State; state != member.StateUp {
		return nil, status.Errorf(codes.FailedPrecondition, "synod: member %q is %s, and cannot lead", m.Name, state)
	}
	if err := s.node.TransferLeadership(s.Bound(ctx), m.Name); err != nil {
		return nil, changeError(err)
	}
	return &pb.MoveLeaderResponse{Header: s.header(0)}, nil
}

func (s clusterService) registerAdmin(registrar grpc.ServiceRegistrar) {
	service := newService(admin.Service)
	service.Methods = []grpc.MethodDesc{unaryMethod(admin.ChangeMethod, s.change)}
	registrar.RegisterService(service, s)
}

func (s clusterService) change(ctx context.Context, r *wrapperspb.BytesValue) (*emptypb.Empty, error) {
	change, dryRun, err := admin.ReadChange(r.Value, func(url string) (string, error) { return s.peerAddr(url) })
	if err != nil {
		return nil, err
	}
	if err := s.catchUpAsRoot(ctx); err != nil {
		return nil, err
	}
	if err := member.CheckQuorum(s.node.Status(), change); err != nil {
		return nil, status.Error(codes.FailedPrecondition, "synod: "+err.Error())
	}
	if !dryRun {
		err = s.node.ChangeMembers(s.Bound(ctx), change)
	}
	return new(emptypb.Empty), changeError(err)
}

// changeAsEtcd has etcd's words for a change that would lose the quorum.
func (s clusterService) changeAsEtcd(ctx context.Context, change synod.Change) error {
	if !s.cfg.Changes.Unchecked && member.CheckQuorum(s.node.Status(), change) != nil {
		return rpctypes.ErrGRPCUnhealthy
	}
	return changeError(s.node.ChangeMembers(s.Bound(ctx), change))
}

func (s clusterService) listMembers() (members []*pb.Member) {
	for _, m := range outlook(s.node).Members {
		if m.Name == m.Addr && !m.Started {
			m.Name = "" // as in etcd, until it starts
		}
		members = append(members, &pb.Member{
			ID: m.ID, Name: m.Name, IsLearner: !m.Voter,
			// Peers do not speak HTTP, but clients expect to parse a URL.
			PeerURLs: []string{s.peerURL(m.Addr)}, ClientURLs: m.ClientAddrs,
		})
	}
	slices.SortFunc(members, func(a, b *pb.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// catchUpAsRoot comes before each change of members. The store does not see those, so it cannot refuse one.
func (s *backend) catchUpAsRoot(ctx context.Context) error {
	_, err := s.View(ctx, false, auth.NeedRoot)
	return memberError(err)
}

func (s *backend) memberByID(ctx context.Context, id uint64) (synod.Member, error) {
	if err := s.catchUpAsRoot(ctx); err != nil {
		return synod.Member{}, err
	}
	for _, m := range s.node.Status().Members {
		if m.ID == id {
			return m, nil
		}
	}
	return synod.Member{}, rpctypes.ErrGRPCMemberNotFound
}

func (s clusterService) peerURL(addr string) string {
	return endpoint.Place{Addr: addr, Secure: s.cfg.PeerTLS}.URL()
}

// peerAddr returns the address of a member that has these peer URLs. Like etcd, a cluster
// with TLS takes a URL without it, but it dials that address with TLS, and lists it so.
func (s clusterService) peerAddr(urls ...string) (string, error) {
	var places []endpoint.Place
	for _, raw := range urls {
		p, ok := endpoint.Parse(raw)
		if !ok {
			return "", rpctypes.ErrGRPCMemberBadURLs
		}
		places = append(places, p)
	}
	if len(places) == 0 {
		return "", rpctypes.ErrGRPCMemberBadURLs
	}
	switch p := endpoint.Preferred(places); {
	case p.Secure && !s.cfg.PeerTLS:
		return "", status.Errorf(codes.InvalidArgument, "synod: this cluster's peer URLs begin with %s", endpoint.Scheme(s.cfg.PeerTLS))
	case endpoint.IsSocket(p.Addr) && !endpoint.IsSocket(s.node.Status().Self.Addr):
		return "", status.Error(codes.InvalidArgument, "synod: this cluster's members are not on Unix sockets")
	default:
		return p.Addr, nil
	}
}

// vacantAddr returns the address in a list of peer URLs, unless a member other
// than the given one has it.
func (s clusterService) vacantAddr(ctx context.Context, urls []string, owner uint64) (string, error) {
	addr, err := s.peerAddr(urls...)
	if err != nil {
		return "", err
	}
	if err := s.catchUpAsRoot(ctx); err != nil {
		return "", err
	}
	if slices.ContainsFunc(s.node.Status().Members, func(m synod.Member) bool { return m.Addr == addr && m.ID != owner }) {
		return "", rpctypes.ErrGRPCPeerURLExist
	}
	return addr, nil
}

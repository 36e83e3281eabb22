package etcdapi

import (
	"context"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/oncewire"
)

const ticketMethod = "/" + oncewire.Service + "/" + oncewire.TicketMethod

var (
	errBadTag = status.Error(codes.InvalidArgument, "synod: the write's tag is missing or malformed")

	leadsTrailer   = metadata.Pairs(oncewire.LeadsKey, "1")
	decidedTrailer = metadata.Pairs(oncewire.DecidedKey, "1")
)

// onceService takes tagged writes with the handlers of untagged ones. Each of those
// must propose one command, which depends on the request alone, since a retry may
// come to any member. That is why the store, and no handler, chooses a lease's id.
type onceService struct {
	kvService
	leaseService
}

func registerOnce(r grpc.ServiceRegistrar, kv kvService, leases leaseService) {
	desc := newService(oncewire.Service)
	desc.Methods = append(desc.Methods, unaryMethod(oncewire.TicketMethod, kv.issueTicket))
	for _, etcd := range []*grpc.ServiceDesc{kv.describe(), &pb.Lease_ServiceDesc} {
		desc.Methods = append(desc.Methods, slices.DeleteFunc(slices.Clone(etcd.Methods), func(m grpc.MethodDesc) bool {
			return oncewire.Writes["/"+etcd.ServiceName+"/"+m.MethodName] == ""
		})...)
	}
	r.RegisterService(desc, onceService{kv, leases})
}

func (s *backend) issueTicket(ctx context.Context, _ *emptypb.Empty) (*wrapperspb.BytesValue, error) {
	issued, err := s.Ticket(ctx)
	if err != nil {
		return nil, memberError(err)
	}
	ticket := oncewire.Ticket{Cluster: s.node.Status().ClusterID, Issued: issued}
	return wrapperspb.Bytes(oncewire.Encode(ticket)), nil
}

// hintLeader runs a tagged write under its tag, and tells the client whether this
// member leads. An observer never does, so it draws no client.
func hintLeader(ctx context.Context, node *synod.Node, req any, handle grpc.UnaryHandler) (any, error) {
	if method, _ := grpc.Method(ctx); !strings.HasPrefix(method, "/"+oncewire.Service+"/") || method == ticketMethod {
		return handle(ctx, req)
	}
	id, err := requestID(ctx, node.Status().ClusterID)
	if err != nil {
		return nil, err
	}
	tag := &calls.Tag{ID: id}
	reply, err := handle(member.WithTag(ctx, tag), req)
	// Setting a trailer fails only when the client has gone.
	if err != nil && tag.Decided {
		_ = grpc.SetTrailer(ctx, decidedTrailer)
	}
	if node.Status().IsLeader() {
		_ = grpc.SetTrailer(ctx, leadsTrailer)
	}
	return reply, err
}

func requestID(ctx context.Context, cluster uint64) (string, error) {
	values := metadata.ValueFromIncomingContext(ctx, oncewire.TagKey)
	if len(values) != 1 {
		return "", errBadTag
	}
	tag, ok := oncewire.Decode[oncewire.Tag]([]byte(values[0]))
	switch {
	case !ok:
		return "", errBadTag
	case cluster == 0:
		return "", rpctypes.ErrGRPCNoLeader // it has yet to join
	case cluster != tag.Cluster:
		return "", oncewire.ErrTagVoid
	}
	return apply.Turn{Caller: tag.Caller, Number: tag.Turn, Ticket: tag.Issued}.ID(), nil
}

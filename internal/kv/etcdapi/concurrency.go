package etcdapi

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	cpb "github.com/synod/synod/internal/kv/etcdapi/concurrencypb"
)

const (
	lockService     = "v3lockpb.Lock"
	electionService = "v3electionpb.Election"
)

func registerConcurrency(r grpc.ServiceRegistrar, q *queues) {
	lock := newService(lockService)
	lock.Streams = []grpc.StreamDesc{blockingMethod("Lock", q.lock)}
	lock.Methods = []grpc.MethodDesc{unaryMethod("Unlock", q.unlock)}
	r.RegisterService(lock, q)

	election := newService(electionService)
	election.Streams = []grpc.StreamDesc{blockingMethod("Campaign", q.campaign), streamMethod("Observe", q.observe)}
	election.Methods = []grpc.MethodDesc{
		unaryMethod("Proclaim", q.proclaim),
		unaryMethod("Leader", q.leader),
		unaryMethod("Resign", q.resign),
	}
	r.RegisterService(election, q)
}

// routeConcurrency adds the JSON routes of the two services.
func routeConcurrency(mux *runtime.ServeMux, conn *grpc.ClientConn) (err error) {
	for _, route := range []jsonRoute{
		{"/v3/lock/lock", lockService + "/Lock", &cpb.LockRequest{}, &cpb.LockResponse{}, false},
		{"/v3/lock/unlock", lockService + "/Unlock", &cpb.UnlockRequest{}, &cpb.HeaderResponse{}, false},
		{"/v3/election/campaign", electionService + "/Campaign", &cpb.CampaignRequest{}, &cpb.CampaignResponse{}, false},
		{"/v3/election/proclaim", electionService + "/Proclaim", &cpb.ProclaimRequest{}, &cpb.HeaderResponse{}, false},
		{"/v3/election/leader", electionService + "/Leader", &cpb.LeaderRequest{}, &cpb.LeaderResponse{}, false},
		{"/v3/election/observe", electionService + "/Observe", &cpb.LeaderRequest{}, &cpb.LeaderResponse{}, true},
		{"/v3/election/resign", electionService + "/Resign", &cpb.ResignRequest{}, &cpb.HeaderResponse{}, false},
	} {
		err = errors.Join(err, mux.HandlePath(http.MethodPost, route.path, func(w http.ResponseWriter, r *http.Request, _ map[string]string) {
			in, out := runtime.MarshalerForRequest(mux, r)
			if err := route.serve(mux, conn, in, out, w, r); err != nil {
				runtime.HTTPError(r.Context(), mux, out, w, r, err)
			}
		}))
	}
	return err
}

// A jsonRoute leads from a path to a gRPC method.
type jsonRoute struct {
	path, method   string
	request, reply proto.Message // of the right types
	streams        bool
}

func (j jsonRoute) serve(mux *runtime.ServeMux, conn *grpc.ClientConn, in, out runtime.Marshaler, w http.ResponseWriter, r *http.Request) error {
	method, request := "/"+j.method, j.request.ProtoReflect().New().Interface()
	if err := in.NewDecoder(r.Body).Decode(request); err != nil && !errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	ctx, cancel := context.WithCancel(runtime.NewServerMetadataContext(r.Context(), runtime.ServerMetadata{}))
	defer cancel()
	ctx, err := runtime.AnnotateContext(ctx, mux, r, method)
	if err != nil {
		return err
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: j.streams}, method)
	if err == nil {
		err = stream.SendMsg(request)
	}
	if err != nil {
		return err
	}
	next := func() (proto.Message, error) {
		reply := j.reply.ProtoReflect().New().Interface()
		return reply, stream.RecvMsg(reply)
	}
	if j.streams {
		runtime.ForwardResponseStream(ctx, mux, out, w, r, next)
		return nil
	}
	reply, err := next()
	if err == nil {
		runtime.ForwardResponseMessage(ctx, mux, out, w, r, reply)
	}
	return err
}

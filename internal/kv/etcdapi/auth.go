package etcdapi

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

var errNoUsers = status.Error(codes.Unimplemented,
	"synod: there are no users or roles, so authentication cannot be enabled; admit clients by their TLS certificates instead")

// authService answers as an etcd whose authentication is off, and stays off.
type authService struct {
	pb.UnimplementedAuthServer
	*backend
}

// registerAuth refuses the calls that are about users and roles, whatever they ask.
func registerAuth(r grpc.ServiceRegistrar, s authService) {
	refuse := func(context.Context, *emptypb.Empty) (*emptypb.Empty, error) { return nil, errNoUsers }
	desc := newService(pb.Auth_ServiceDesc.ServiceName)
	for _, m := range pb.Auth_ServiceDesc.Methods {
		if !slices.Contains([]string{"AuthStatus", "AuthDisable", "Authenticate"}, m.MethodName) {
			m = unaryMethod(desc, m.MethodName, refuse)
		}
		desc.Methods = append(desc.Methods, m)
	}
	r.RegisterService(desc, s)
}

// AuthStatus gives the revision of an etcd that has never had a user.
func (s authService) AuthStatus(context.Context, *pb.AuthStatusRequest) (*pb.AuthStatusResponse, error) {
	return &pb.AuthStatusResponse{Header: s.localHeader(), AuthRevision: 1}, nil
}

func (s authService) AuthDisable(context.Context, *pb.AuthDisableRequest) (*pb.AuthDisableResponse, error) {
	return &pb.AuthDisableResponse{Header: s.localHeader()}, nil
}

// Authenticate gives the error on which a client with a user name carries on without it.
func (authService) Authenticate(context.Context, *pb.AuthenticateRequest) (*pb.AuthenticateResponse, error) {
	return nil, rpctypes.ErrGRPCAuthNotEnabled
}

package etcdapi

import (
	"context"

	"google.golang.org/grpc"
)

// newService begins the description of a service that has no generated code.
func newService(name string) *grpc.ServiceDesc {
	return &grpc.ServiceDesc{ServiceName: name, HandlerType: (*any)(nil)}
}

// unaryMethod describes a call for a [dispatcher], which gives it no interceptor.
func unaryMethod[Req, Reply any](name string, serve func(context.Context, *Req) (*Reply, error)) grpc.MethodDesc {
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			req := new(Req)
			if err := decode(req); err != nil {
				return nil, err
			}
			return serve(ctx, req)
		},
	}
}

// streamMethod describes a call with one request and a stream of replies.
func streamMethod[Req, Reply any](name string, serve func(context.Context, *Req, func(*Reply) error) error) grpc.StreamDesc {
	return grpc.StreamDesc{
		StreamName:    name,
		ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error {
			req := new(Req)
			if err := stream.RecvMsg(req); err != nil {
				return err
			}
			return serve(stream.Context(), req, func(reply *Reply) error { return stream.SendMsg(reply) })
		},
	}
}

// blockingMethod describes a unary call that may wait for ever. It is served as a
// stream of one reply, which is the same on the wire. So it ends at shutdown as
// streams do, and takes no place from the calls that would end its wait.
func blockingMethod[Req, Reply any](name string, serve func(context.Context, *Req) (*Reply, error)) grpc.StreamDesc {
	return streamMethod(name, func(ctx context.Context, req *Req, send func(*Reply) error) error {
		reply, err := serve(ctx, req)
		if err != nil {
			return err
		}
		return send(reply)
	})
}

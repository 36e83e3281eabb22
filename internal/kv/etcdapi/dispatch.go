package etcdapi

import (
	"context"

	"google.golang.org/grpc"

	"github.com/synod/synod/internal/kv/oncewire"
)

// A dispatcher registers services so that each call is metered and admitted, has its requests read
// by a receiver, and sends its replies within the budget.
//
// gRPC reads and inflates the request of a unary call before it asks anybody. So it is told that every
// method is a stream, which is the same on the wire. Its interceptors would allocate for each call.
type dispatcher struct {
	servers  []*grpc.Server
	receiver *receiver
	calls    grpc.UnaryServerInterceptor // its request is a *message
	streams  grpc.StreamServerInterceptor
}

func (d dispatcher) RegisterService(desc *grpc.ServiceDesc, service any) {
	wrapped := &grpc.ServiceDesc{ServiceName: desc.ServiceName, HandlerType: desc.HandlerType, Metadata: desc.Metadata}
	for _, method := range desc.Methods {
		handler := d.unary(service, method.Handler, knownAs(desc.ServiceName, method.MethodName))
		wrapped.Streams = append(wrapped.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: handler})
	}
	for _, method := range desc.Streams {
		method.Handler = d.stream(method, knownAs(desc.ServiceName, method.StreamName))
		wrapped.Streams = append(wrapped.Streams, method)
	}
	for _, server := range d.servers {
		server.RegisterService(wrapped, service)
	}
}

// knownAs returns the name under which a method is admitted and metered. A tagged write goes by etcd's.
func knownAs(service, method string) string {
	for etcds, tagged := range oncewire.Writes {
		if service == oncewire.Service && method == tagged {
			return etcds
		}
	}
	return "/" + service + "/" + method
}

func (d dispatcher) unary(service any, handler grpc.MethodHandler, name string) grpc.StreamHandler {
	info := &grpc.UnaryServerInfo{Server: service, FullMethod: name}
	handle := func(ctx context.Context, request any) (any, error) {
		return handler(service, ctx, request.(*message).decode, nil)
	}
	return func(_ any, stream grpc.ServerStream) error {
		request := d.receiver.only(stream.Context(), name)
		defer request.free()
		reply, err := d.calls(stream.Context(), request, info, handle)
		if err != nil {
			return err
		}
		return d.receiver.send(stream, 1, nil, reply)
	}
}

func (d dispatcher) stream(method grpc.StreamDesc, name string) grpc.StreamHandler {
	info := &grpc.StreamServerInfo{FullMethod: name, IsClientStream: method.ClientStreams, IsServerStream: method.ServerStreams}
	return func(service any, stream grpc.ServerStream) error {
		sending := &sendingStream{ServerStream: stream, backend: d.receiver.backend}
		return d.streams(service, receivingStream{sending, d.receiver, method.ClientStreams}, info, method.Handler)
	}
}

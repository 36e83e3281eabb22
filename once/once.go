package once

import (
	"context"
	"runtime"
	"sync"
	"time"
	"weak"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/oncewire"
)

// Errors that a write may return besides etcd's own, to be matched with [errors.Is].
var (
	// ErrOutcomeUnknown means that the write may have run, and that the cluster
	// can no longer tell. The same doubt remains when the write's context ends.
	ErrOutcomeUnknown = status.Error(codes.Unknown, "once: the write may have run, and the cluster can no longer tell")
	// ErrResultLost means that the write ran, but its result was too large to
	// send, or to keep for a retry once its history had been compacted.
	ErrResultLost = oncewire.ErrResultLost
)

// DialOptions returns the options for the field of that name in clientv3.Config.
// They may be shared by any number of clients.
//
// They install an interceptor and a load-balancing policy, and have a lost member
// dialled again at least every two seconds.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(intercept),
		// etcd's resolver would otherwise insist on plain round robin.
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"` + policyName + `": {}}]}`),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 1600 * time.Millisecond},
			MinConnectTimeout: 20 * time.Second, // gRPC's default
		}),
	}
}

// intercept runs inside etcd's own retrying interceptor.
func intercept(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	name, ok := oncewire.Writes[method]
	if !ok {
		return invoke(ctx, method, req, reply, conn, opts...)
	}
	w := write{client: clientOf(conn), conn: conn, invoke: invoke, opts: opts, name: name, req: req, reply: reply}
	if err := w.run(ctx); err != errNoTags { //nolint:errorlint // it is never wrapped
		return err
	}
	return invoke(ctx, method, req, reply, conn, opts...)
}

// clients holds a *client for each connection that has made a write and is not
// yet garbage. gRPC gives an interceptor no place of its own on a connection.
var clients sync.Map

func clientOf(conn *grpc.ClientConn) *client {
	key := weak.Make(conn)
	c, known := clients.Load(key)
	if !known {
		if c, known = clients.LoadOrStore(key, new(client)); !known {
			runtime.AddCleanup(conn, clients.Delete, any(key))
		}
	}
	return c.(*client)
}

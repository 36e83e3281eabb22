package etcdapi

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

// The defaults of [Conns], which are etcd's.
const (
	DefaultMinPingInterval = 5 * time.Second
	DefaultPingInterval    = 2 * time.Hour
	DefaultPingTimeout     = 20 * time.Second
)

// Conns has the rules of clients' HTTP/2 connections. A zero stands for the default.
type Conns struct {
	// MinPingInterval is the least time between a gRPC client's pings. One that keeps
	// sending them sooner is hung up on.
	MinPingInterval time.Duration
	// PingInterval is the silence after which a client is pinged, and is negative for never.
	// The client then has PingTimeout to answer.
	PingInterval, PingTimeout time.Duration
	// MaxStreams bounds the calls in progress on one connection. Its client holds back any more.
	// The default is more than the server admits in all, so that a client is refused and not left waiting.
	MaxStreams int
}

func (c Conns) withDefaults(maxStreams int) Conns {
	return Conns{
		MinPingInterval: cmp.Or(c.MinPingInterval, DefaultMinPingInterval),
		PingInterval:    cmp.Or(c.PingInterval, DefaultPingInterval),
		PingTimeout:     cmp.Or(c.PingTimeout, DefaultPingTimeout),
		MaxStreams:      min(cmp.Or(c.MaxStreams, maxStreams), maxStreams),
	}
}

// connName tells a connection from the others that are open, by its remote address. The clients
// of a Unix socket have no names, but each connection has an address value of its own.
func connName(remote net.Addr) string {
	if unix, ok := remote.(*net.UnixAddr); ok {
		return fmt.Sprintf("unix %p", unix)
	}
	return remote.String()
}

func (c Conns) options() []grpc.ServerOption {
	pings := keepalive.ServerParameters{Time: c.PingInterval, Timeout: c.PingTimeout}
	if pings.Time < 0 {
		pings.Time = math.MaxInt64 // gRPC's word for never
	}
	return []grpc.ServerOption{
		grpc.MaxConcurrentStreams(uint32(c.MaxStreams)),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: c.MinPingInterval, PermitWithoutStream: true}),
		grpc.KeepaliveParams(pings),
	}
}

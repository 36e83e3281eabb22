package launch

import (
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/etcdapi"
)

// connFlags say how clients may connect.
type connFlags struct {
	minPing, ping, pingTimeout time.Duration
	streams                    uint32
	gateway                    bool
}

func (f *connFlags) register(flags *pflag.FlagSet) {
	flags.DurationVar(&f.minPing, "grpc-keepalive-min-time", etcdapi.DefaultMinPingInterval, "least time between a client's pings; 0 for any")
	flags.DurationVar(&f.ping, "grpc-keepalive-interval", etcdapi.DefaultPingInterval, "silence after which a client is pinged; 0 for never")
	flags.DurationVar(&f.pingTimeout, "grpc-keepalive-timeout", etcdapi.DefaultPingTimeout, "time that it has to answer; 0 sends no pings")
	flags.Uint32Var(&f.streams, "max-concurrent-streams", 0, "most calls in progress on one connection (default as many as the member takes)")
	flags.BoolVar(&f.gateway, "enable-grpc-gateway", true, "serve the JSON routes")
}

func (f *connFlags) apply(cfg *etcdapi.Config) error {
	if min(f.minPing, f.ping, f.pingTimeout) < 0 {
		return command.Usagef("--grpc-keepalive-min-time, --grpc-keepalive-interval and --grpc-keepalive-timeout must not be negative")
	}
	cfg.Conns = etcdapi.Conns{
		MinPingInterval: max(f.minPing, time.Nanosecond), PingInterval: f.ping, PingTimeout: f.pingTimeout,
		MaxStreams: int(min(f.streams, math.MaxInt32)),
	}
	if f.ping == 0 || f.pingTimeout == 0 {
		cfg.Conns.PingInterval = -1
	}
	cfg.Web.NoGateway = !f.gateway
	return nil
}

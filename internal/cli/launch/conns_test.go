package launch

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/kv/etcdapi"
)

func TestConnFlags(t *testing.T) {
	parse := func(args string) (cfg etcdapi.Config, err error) {
		var f connFlags
		var flags pflag.FlagSet
		f.register(&flags)
		err = cmp.Or(flags.Parse(strings.Fields(args)), f.apply(&cfg))
		return cfg, err
	}
	const s = time.Second
	for args, want := range map[string]etcdapi.Conns{
		"": {MinPingInterval: 5 * s, PingInterval: 2 * time.Hour, PingTimeout: 20 * s},
		"--grpc-keepalive-min-time=1s --grpc-keepalive-interval=2s --grpc-keepalive-timeout=3s --max-concurrent-streams=4": {
			MinPingInterval: s, PingInterval: 2 * s, PingTimeout: 3 * s, MaxStreams: 4,
		},
		"--grpc-keepalive-min-time=0 --grpc-keepalive-timeout=0 --max-concurrent-streams=4294967295": {MinPingInterval: 1, PingInterval: -1, MaxStreams: 1<<31 - 1},
	} {
		if cfg, err := parse(args); err != nil || cfg.Conns != want || cfg.Web.NoGateway {
			t.Errorf("%s: got %+v and %v, want %+v", args, cfg, err, want)
		}
	}
	if cfg, err := parse("--enable-grpc-gateway=false"); err != nil || !cfg.Web.NoGateway {
		t.Errorf("got %+v and %v, want no gateway", cfg.Web, err)
	}
	if _, err := parse("--grpc-keepalive-interval=-1s"); err == nil {
		t.Error("a negative interval is taken")
	}
}

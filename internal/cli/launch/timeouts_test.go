package launch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/synod/synod"
)

func TestEitherTimeoutMayBeGivenAlone(t *testing.T) {
	// The election timeout and the heartbeat, under the names synod and etcd. Zero is the library's default.
	for args, want := range map[string][2]string{
		"":                         {"250ms 0s", "1s 100ms"},
		"--heartbeat-interval=10":  {"250ms 10ms", "1s 10ms"},
		"--heartbeat-interval=200": {"1s 200ms", "1s 200ms"},
		"--heartbeat-interval=20s": {"1m0s 20s", "1m0s 20s"},
		"--election-timeout=5000":  {"5s 0s", "5s 100ms"},
		"--election-timeout=100":   {"100ms 0s", "100ms 20ms"},
		"--election-timeout=250 --heartbeat-interval=100": {"250ms 100ms", "250ms 100ms"},
	} {
		for i, name := range []string{"synod", "etcd"} {
			var f timeoutFlags
			var cfg synod.Config
			flags := new(pflag.FlagSet)
			if f.register(flags); name == "etcd" {
				f.takeEtcdsDefaults(flags)
			}
			if err := flags.Parse(strings.Fields(args)); err != nil {
				t.Fatal(err)
			}
			err := f.apply(flags, &cfg)
			if got := fmt.Sprint(cfg.ElectionTimeout, cfg.HeartbeatInterval); err != nil || got != want[i] {
				t.Errorf("%s %s gives %s and %v, want %s", name, args, got, err, want[i])
			}
		}
	}
}

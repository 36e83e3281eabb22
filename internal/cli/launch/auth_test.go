package launch

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAuthFlags(t *testing.T) {
	parse := func(args string) (etcdapi.Auth, error) {
		f, flags, cfg := authFlags{}, pflag.NewFlagSet("", pflag.ContinueOnError), etcdapi.Config{Logger: slog.New(slog.DiscardHandler)}
		f.register(flags)
		testkit.Must(t, flags.Parse(strings.Fields(args)))
		err := f.apply(&cfg)
		return cfg.Auth, err
	}
	for args, want := range map[string]string{
		"":                                      "{{5m0s} 10}",
		"--auth-token-ttl 7 --bcrypt-cost 4":    "{{7s} 4}",
		"--auth-token-ttl 0 --bcrypt-cost 32":   "{{5m0s} 0}",
		"--auth-token-ttl 18446744073709551615": "{{87600h0m0s} 10}",
	} {
		testkit.Same(t, args, testkit.Value(parse(args)).AuthSettings, want)
	}
	_, err := parse("--auth-token jwt,sign-method=RS256")
	testkit.WantError(t, err, "--auth-token is not usable: jwt needs priv-key=FILE")
}

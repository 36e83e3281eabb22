package launch

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/auth/tokens"
	"github.com/synod/synod/internal/kv/etcdapi"
)

// maxTokenTTL is ten years, in seconds. A longer time is as good as for ever.
const maxTokenTTL = 10 * 365 * 24 * 60 * 60

// authFlags say how a member tells who calls.
type authFlags struct {
	token     string
	ttl, cost uint
	// CertificateNames is decided by the flags for TLS.
	CertificateNames bool
}

func (f *authFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.token, "auth-token", "simple", "`form` of tokens: simple, or jwt,sign-method=M,priv-key=FILE,pub-key=FILE,ttl=5m")
	flags.UintVar(&f.ttl, "auth-token-ttl", uint(tokens.DefaultTTL/time.Second), "`seconds` that a simple token lasts when it is not in use")
	flags.UintVar(&f.cost, "bcrypt-cost", uint(password.DefaultCost), "`cost` of hashing a new password, from 4 to 31; each step doubles the time")
}

func (f *authFlags) apply(cfg *etcdapi.Config) (err error) {
	cfg.Auth.CertificateNames = f.CertificateNames
	if f.cost >= uint(password.MinCost) && f.cost <= uint(password.MaxCost) {
		cfg.Auth.Cost = int(f.cost)
	} else { // as in etcd
		cfg.Logger.Warn("--bcrypt-cost is not from 4 to 31, so the default is used", "given", f.cost, "default", password.DefaultCost)
	}
	ttl := cmp.Or(time.Duration(min(f.ttl, maxTokenTTL))*time.Second, tokens.DefaultTTL)
	if cfg.Auth.Tokens, err = tokens.Parse(f.token, ttl, cfg.Logger); err != nil {
		return command.Usagef("--auth-token is not usable: %v", err)
	}
	return nil
}

// NamesUsers reports whether the name in a client's certificate is that of its user. As in etcd, a CA alone does not make it so.
func (f *NodeFlags) NamesUsers() bool { return f.tls.client.certAuth || f.tls.dir != "" }

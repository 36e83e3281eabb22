package launch

import (
	"cmp"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/auth/tokens"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/server"
)

// maxTokenTTL is ten years, in seconds. A longer time is as good as for ever.
const maxTokenTTL = 10 * 365 * 24 * 60 * 60

// authFlags say how a member tells who calls.
type authFlags struct {
	token        string
	ttl, cost    uint
	RootFile     PasswordFile
	rootPassword string
	// These are decided by the flags for listeners and TLS.
	CertificateNames, NamedMembers bool
	KeepOn                         string
}

func (f *authFlags) register(flags *pflag.FlagSet) {
	flags.Var(&f.RootFile, RootPasswordFlag, "`file` with a password for root, to found a cluster with authentication on")
	flags.StringVar(&f.token, "auth-token", "simple", "`form` of tokens: simple, or jwt,sign-method=M,priv-key=FILE,pub-key=FILE,ttl=5m")
	flags.UintVar(&f.ttl, "auth-token-ttl", uint(tokens.DefaultTTL/time.Second), "`seconds` that a simple token lasts when it is not in use")
	flags.UintVar(&f.cost, "bcrypt-cost", uint(password.DefaultCost), "`cost` of hashing a new password, from 4 to 31; each step doubles the time")
}

func (f *authFlags) apply(cfg *etcdapi.Config) (err error) {
	cfg.Auth.CertificateNames, cfg.Auth.NamedMembers, cfg.Auth.KeepOn = f.CertificateNames, f.NamedMembers, f.KeepOn
	if f.RootFile.Given() {
		cfg.Auth.NeedUsers = "it was given --root-password-file, which counts only when a cluster is founded, and this one has no users; " +
			"start it without that flag and turn authentication on, or give the flag to synod snapshot restore"
	}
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

// NamesMembers reports whether members' certificates are found by the members' names, and so must bear those.
func (f *NodeFlags) NamesMembers() bool { return f.tls.dir != "" }

// KeepOn says why the member must serve no client while authentication is off, if it must not. It is for a [StartFunc].
func (f *NodeFlags) KeepOn() string {
	if !f.passwordsOnly {
		return ""
	}
	return "this member listens beyond loopback and demands no certificate; " +
		"for it to serve while authentication is off, start it on loopback, or with --trusted-ca-file, or with " + f.waiver("insecure")
}

// mayHaveUsers reports whether the member's cluster could have authentication on. One that it founds on nothing could not.
func (f *NodeFlags) mayHaveUsers(dir string, joined *record) bool {
	names, _ := host.Contents(os.DirFS(dir)) // opening the directory explains any failure
	return f.FoundsWithRoot || f.state.Value == "existing" || f.observer || datadir.HasSeed(names) || joined != nil
}

// WarnIfOff tells the operator of a member that has caught up, and has not found the authentication that its flags expect.
func (f *authFlags) WarnIfOff(s *server.Server, logger *slog.Logger) {
	if err := s.Etcd.Closed(); err != nil {
		logger.Error("refusing every client", "cause", status.Convert(err).Message())
	} else if f.RootFile.Given() && !s.Etcd.Member.Auth().Enabled() {
		logger.Warn("authentication is off, as --root-password-file counts only when a cluster is founded; turn it on with etcdctl auth enable")
	}
}

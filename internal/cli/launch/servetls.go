package launch

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/kv/server"
)

const maxSelfSignedYears = 100

// serveTLS holds the flags about TLS: etcd's, and --certs-dir.
type serveTLS struct {
	dir                    string
	client, peer           sideFlags
	skipSAN                bool
	minVersion, maxVersion command.TLSVersion
	suites                 []string
	years                  uint // that a self-signed certificate lasts
	unprovenAllowed        bool // peers may do without a CA
}

// sideFlags are those that the client side and the peer side each have.
type sideFlags struct {
	side, prefix   string // as in --SIDE-crl-file and --PREFIXcert-file
	files          pki.Files
	certAuth, auto bool
	names, hosts   []string
}

func (f *serveTLS) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.dir, "certs-dir", "", "`directory` with ca.crt, NAME.crt and NAME.key, for the https:// URLs")
	f.client.register(flags, "client", "")
	f.peer.register(flags, "peer", "peer-")
	flags.StringVar(&f.peer.files.DialCert, "peer-client-cert-file", "", "`file` with the certificate to dial peers with (default --peer-cert-file)")
	flags.StringVar(&f.peer.files.DialKey, "peer-client-key-file", "", "`file` with its key")
	for _, prefix := range []string{"", Experimental} {
		flags.BoolVar(&f.skipSAN, prefix+"peer-skip-client-san-verification", false, "a peer's --peer-client-cert-file need not cover its address")
	}
	flags.Lookup(Experimental + "peer-skip-client-san-verification").Hidden = true
	flags.Var(&f.minVersion, "tls-min-version", "oldest TLS that clients may use (default TLS1.2)")
	flags.Var(&f.maxVersion, "tls-max-version", "newest TLS that clients may use (default TLS1.3)")
	flags.StringSliceVar(&f.suites, "cipher-suites", nil, "the only cipher `suites` for TLS 1.2 (default Go's)")
}

func (f *serveTLS) registerAuto(flags *pflag.FlagSet) {
	f.unprovenAllowed = true
	for _, side := range []*sideFlags{&f.client, &f.peer} {
		flags.BoolVar(&side.auto, side.prefix+"auto-tls", false, "show "+side.side+"s a self-signed certificate, which encrypts but proves nothing")
	}
	flags.UintVar(&f.years, "self-signed-cert-validity", 1, "`years` for which such a certificate is made")
}

func (f *sideFlags) register(flags *pflag.FlagSet, side, prefix string) {
	f.side, f.prefix = side, prefix
	flags.StringVar(&f.files.Cert, prefix+"cert-file", "", "`file` with the certificate to show to "+side+"s")
	flags.StringVar(&f.files.Key, prefix+"key-file", "", "`file` with its key")
	flags.StringVar(&f.files.CA, prefix+"trusted-ca-file", "", "`file` with the CAs that "+side+"s must have a certificate from")
	flags.BoolVar(&f.certAuth, prefix+"client-cert-auth", false, "demand a certificate of "+side+"s, as --"+prefix+"trusted-ca-file does by itself")
	flags.StringVar(&f.files.CRL, side+"-crl-file", "", "`file` that lists revoked certificates of "+side+"s")
	flags.StringSliceVar(&f.names, side+"-cert-allowed-cn", nil, "the only common `names` that "+side+"s may have")
	flags.StringSliceVar(&f.hosts, side+"-cert-allowed-hostname", nil, "`hosts`, one of which a "+side+"'s certificate must cover")
}

// restriction returns a flag that was given and that says who may get in, if any.
func (f *sideFlags) restriction() string {
	switch {
	case f.certAuth:
		return f.prefix + "client-cert-auth"
	case f.files.CA != "":
		return f.prefix + "trusted-ca-file"
	case f.files.CRL != "":
		return f.side + "-crl-file"
	case len(f.names) > 0:
		return f.side + "-cert-allowed-cn"
	case len(f.hosts) > 0:
		return f.side + "-cert-allowed-hostname"
	}
	return ""
}

// selfSigns reports whether the side's certificate is to be made. As in etcd, one that is given comes first.
func (f *sideFlags) selfSigns(dir string) bool { return f.auto && dir == "" && f.files.Cert == "" }

// resolve returns the side's files, with those of a certs directory for any that are not named.
func (f *sideFlags) resolve(dir, name string) (pki.Files, error) {
	files := f.files
	if keyApart := dir != "" && files.Key != ""; (files.Cert == "") != (files.Key == "") && !keyApart {
		return files, command.Usagef("--%[1]scert-file and --%[1]skey-file go together", f.prefix)
	}
	if (files.DialCert == "") != (files.DialKey == "") {
		return files, command.Usagef("--peer-client-cert-file and --peer-client-key-file go together")
	}
	if in := pki.FilesIn(dir, name); dir != "" {
		files.Cert, files.Key, files.CA = cmp.Or(files.Cert, in.Cert), cmp.Or(files.Key, in.Key), cmp.Or(files.CA, in.CA)
	}
	switch given := f.restriction(); {
	case f.selfSigns(dir):
	case files.Cert == "":
		return files, command.Usagef("listening for %ss on an https:// URL needs --certs-dir, which synod certs makes, or --%[2]scert-file and --%[2]skey-file", f.side, f.prefix)
	case files.CA == "" && given != "": // etcd would let in whoever has a certificate of any public CA
		return files, command.Usagef("--%s needs --%strusted-ca-file, to say whose certificates count", given, f.prefix)
	}
	return files, nil
}

// warnOfIdle names a flag of the side that has no effect, if one was given. What is
// listened on beyond loopback has been judged without it.
func (f *sideFlags) warnOfIdle(logger *slog.Logger, reason string) {
	flag := f.restriction()
	if flag == "" && f.files.Cert != "" {
		flag = f.prefix + "cert-file"
	}
	if flag != "" {
		logger.Warn("this flag protects nothing", "flag", "--"+flag, "reason", reason)
	}
}

// demandsOfClients reports whether an https:// client port asks for a certificate.
func (f *serveTLS) demandsOfClients() bool { return f.dir != "" || f.client.files.CA != "" }

// provesPeers reports whether https:// peers have to show a certificate of a CA. None
// that a member signs for itself is, so it cannot ask for one either.
func (f *serveTLS) provesPeers() bool {
	return f.dir != "" || f.peer.files.CA != "" && !f.peer.selfSigns(f.dir)
}

// forClients returns nil if no listener has an https:// URL. It follows forPeers.
func (f *serveTLS) forClients(cfg *synod.Config, at places, advertised []endpoint.Place) (*pki.Source, error) {
	policy, err := f.clientPolicy()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(at.outward(), endpoint.IsSecure) {
		f.client.warnOfIdle(cfg.Logger, "--listen-client-urls has no https:// URL")
		if f.dir != "" && cfg.TLS == nil {
			cfg.Logger.Warn("--certs-dir protects nothing, as no listener has an https:// URL")
		}
		return nil, nil
	}
	files, err := f.client.resolve(f.dir, cfg.Name)
	if err == nil && f.client.selfSigns(f.dir) {
		var made pki.Files
		made, err = f.selfSign(cfg.Dir, f.client.side, slices.Concat(published(at.outward()), advertised))
		if files.Cert, files.Key = made.Cert, made.Key; files.CA == "" {
			f.client.warnOfIdle(cfg.Logger, "--trusted-ca-file is not given")
		}
	}
	if err != nil {
		return nil, err
	}
	for _, p := range slices.Concat(at.clients, at.http) {
		if !p.Secure {
			cfg.Logger.Warn("clients need no certificate at this URL, as it is not https://", "url", p.URL())
		}
	}
	return pki.ForClients(files, policy, cfg.Logger)
}

// forPeers returns nil unless the member's own peer URLs, which have one scheme, ask for TLS.
func (f *serveTLS) forPeers(cfg *synod.Config, own []endpoint.Place) (*pki.Source, error) {
	if !own[0].Secure {
		f.peer.warnOfIdle(cfg.Logger, "the peer URLs are not https://")
		return nil, nil
	}
	files, err := f.peer.resolve(f.dir, cfg.Name)
	if err != nil {
		return nil, err
	}
	if f.maxVersion == tls.VersionTLS12 {
		cfg.Logger.Info("--tls-max-version holds only for clients, as members speak TLS 1.3 to each other")
	}
	byzantine := EngineNamed(cfg.Engine).Byzantine
	switch {
	case f.provesPeers():
		return pki.ForPeers(files, pki.Policy{
			AllowedNames: f.peer.names, AllowedHosts: f.peer.hosts, AnyDialHost: f.skipSAN, SharedNames: f.peer.files.Cert != "" && !byzantine,
		})
	case byzantine || !f.unprovenAllowed:
		return nil, command.Usagef("these peers need --peer-trusted-ca-file and certificates of that CA, or --certs-dir, as they must prove who they are")
	case f.peer.selfSigns(f.dir):
		f.peer.warnOfIdle(cfg.Logger, "--peer-auto-tls lets in any peer")
		if files, err = f.selfSign(cfg.Dir, f.peer.side, own); err != nil {
			return nil, err
		}
	}
	cfg.Logger.Warn("peers encrypt but do not prove who they are, for want of a CA; synod certs makes one")
	return pki.ForPeers(files, pki.Policy{Unproven: true})
}

// selfSign keeps the files where etcd does, since clients may be told to trust the certificate there.
func (f *serveTLS) selfSign(dataDir, side string, own []endpoint.Place) (pki.Files, error) {
	dir, err := host.OpenDir(dataDir) // which makes it durably, and keeps a running member's files as they are
	if err != nil {
		return pki.Files{}, err
	}
	hosts := []string{"localhost"}
	for _, p := range own {
		host, _, _ := strings.Cut(endpoint.Host(p.Addr), "%") // a certificate has no zones
		hosts = append(hosts, host)
	}
	now := time.Now()
	until := now.AddDate(int(min(max(f.years, 1), maxSelfSignedYears)), 0, 0)
	files, err := pki.SelfSign(filepath.Join(dataDir, server.SelfSignedDir, side), slices.Compact(slices.Sorted(slices.Values(hosts))), now, until)
	return files, errors.Join(err, dir.Close())
}

func (f *serveTLS) clientPolicy() (pki.Policy, error) {
	policy := pki.Policy{
		AllowedNames: f.client.names, AllowedHosts: f.client.hosts,
		MinVersion: uint16(f.minVersion), MaxVersion: uint16(f.maxVersion),
	}
	if f.maxVersion != 0 && f.minVersion > f.maxVersion {
		return policy, command.Usagef("--tls-min-version is above --tls-max-version")
	}
	if f.minVersion == tls.VersionTLS13 && len(f.suites) > 0 {
		return policy, command.Usagef("--cipher-suites chooses among those of TLS 1.2, which --tls-min-version rules out; leave out one")
	}
	known := slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites())
	for _, name := range f.suites {
		name = strings.TrimSpace(name)
		if strings.HasSuffix(name, "_POLY1305") { // as Go once named these
			name += "_SHA256"
		}
		i := slices.IndexFunc(known, func(s *tls.CipherSuite) bool { return s.Name == name })
		if i < 0 {
			return policy, command.Usagef("--cipher-suites has %q, which is not a name such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", name)
		}
		policy.CipherSuites = append(policy.CipherSuites, known[i].ID)
	}
	return policy, nil
}

// Experimental is the prefix that many of etcd's flags had before 3.6.
const Experimental = "experimental-"

package launch

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
)

// serveTLS holds the flags about TLS: etcd's, and --certs-dir.
type serveTLS struct {
	dir                    string
	client, peer           sideFlags
	skipSAN                bool
	minVersion, maxVersion command.TLSVersion
	suites                 []string
}

// sideFlags are those that the client side and the peer side each have.
type sideFlags struct {
	side, prefix string // as in --SIDE-crl-file and --PREFIXcert-file
	files        pki.Files
	certAuth     bool
	names, hosts []string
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

// resolve returns the side's files, with those of a certs directory for any that
// are not named. It refuses flags that could have no effect on these listeners.
func (f *sideFlags) resolve(dir, name string, listening []netflags.Place) (pki.Files, error) {
	files, given := f.files, f.restriction()
	if keyApart := dir != "" && files.Key != ""; (files.Cert == "") != (files.Key == "") && !keyApart {
		return files, command.Usagef("--%[1]scert-file and --%[1]skey-file go together", f.prefix)
	}
	if (files.DialCert == "") != (files.DialKey == "") {
		return files, command.Usagef("--peer-client-cert-file and --peer-client-key-file go together")
	}
	if !slices.ContainsFunc(listening, netflags.IsSecure) {
		if given == "" && files == (pki.Files{}) {
			return files, nil
		}
		return files, command.Usagef("--%s would protect nothing, as --listen-%s-urls has no https:// URL; use https://, or leave out the TLS flags for %[2]ss",
			cmp.Or(given, f.prefix+"cert-file"), f.side)
	}
	if in := pki.FilesIn(dir, name); dir != "" {
		files.Cert, files.Key, files.CA = cmp.Or(files.Cert, in.Cert), cmp.Or(files.Key, in.Key), cmp.Or(files.CA, in.CA)
	}
	switch {
	case files.Cert == "":
		return files, command.Usagef("listening for %ss on an https:// URL needs --certs-dir, which synod certs makes, or --%[2]scert-file and --%[2]skey-file", f.side, f.prefix)
	case files.CA == "" && given != "":
		return files, command.Usagef("--%s needs --%strusted-ca-file, to say whose certificates count", given, f.prefix)
	}
	return files, nil
}

// demandsOfClients reports whether an https:// client port asks for a certificate.
func (f *serveTLS) demandsOfClients() bool { return f.dir != "" || f.client.restriction() != "" }

// load gives cfg its TLS if the peers are on https://. It returns the TLS for
// the other listeners, if any is.
func (f *serveTLS) load(cfg *synod.Config, clients, peers []netflags.Place) (*pki.Source, error) {
	policy, policyErr := f.clientPolicy()
	clientFiles, clientErr := f.client.resolve(f.dir, cfg.Name, clients)
	peerFiles, peerErr := f.peer.resolve(f.dir, cfg.Name, peers)
	if err := cmp.Or(policyErr, clientErr, peerErr); err != nil {
		return nil, err
	}
	if peers[0].Secure {
		if err := f.loadForPeers(cfg, peerFiles); err != nil {
			return nil, err
		}
	}
	if clientFiles.Cert != "" {
		warnOfPlain(cfg.Logger, clients)
		return pki.ForClients(clientFiles, policy, cfg.Logger)
	}
	if f.dir != "" && cfg.TLS == nil {
		cfg.Logger.Warn("--certs-dir protects nothing, as no listener has an https:// URL")
	}
	return nil, nil
}

func warnOfPlain(logger *slog.Logger, clients []netflags.Place) {
	for _, p := range clients {
		if !p.Secure && !p.Metrics {
			logger.Warn("clients need no certificate at this URL, as it is not https://", "url", p.URL())
		}
	}
}

func (f *serveTLS) loadForPeers(cfg *synod.Config, files pki.Files) (err error) {
	switch {
	case files.CA == "":
		return command.Usagef("https:// peers need --peer-trusted-ca-file, as members always check each other's certificates")
	case f.maxVersion == tls.VersionTLS12:
		return command.Usagef("--tls-max-version is TLS1.2, but members speak only TLS 1.3 to each other; leave it out")
	}
	cfg.TLS, err = synod.LoadTLSFiles(synod.TLSFiles{
		Cert: files.Cert, Key: files.Key, CA: files.CA, CRL: files.CRL, DialCert: files.DialCert, DialKey: files.DialKey,
		AllowedNames: f.peer.names, AllowedHosts: f.peer.hosts, AnyDialHost: f.skipSAN,
		SharedNames: f.peer.files.Cert != "" && !EngineNamed(cfg.Engine).Byzantine,
	})
	return err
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

// checkSchemes refuses peer URLs of both kinds.
func (f *NodeFlags) checkSchemes(peers []netflags.Place) error {
	for _, given := range []struct{ flag, list string }{
		{"listen-peer-urls", f.listenPeer}, {AdvertisePeerFlag, f.advertisePeer}, {"initial-cluster", f.initialCluster},
	} {
		if other := netflags.Scheme(!peers[0].Secure); strings.Contains(given.list, other) {
			return command.Usagef("--%s has an %s URL, but this member listens for peers on %s; all peer URLs take one scheme",
				given.flag, other, peers[0].URL())
		}
	}
	return nil
}

// secureClients puts TLS on each listener whose place asks for it.
func secureClients(listeners []net.Listener, places []netflags.Place, source *pki.Source) {
	for i, p := range places {
		if p.Secure {
			listeners[i] = source.Listen(listeners[i])
		}
	}
}

// Experimental is the prefix that many of etcd's flags had before 3.6.
const Experimental = "experimental-"

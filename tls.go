package synod

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/host"
)

// TLS holds a member's certificate and key, and the CAs that vouch for the other
// members. Make one for each member with [NewTLS], [LoadTLS] or [LoadTLSFiles],
// and give it as [Config.TLS].
//
// The certificate's common name must be the member's name. It must cover the host
// of the member's address, and allow both server and client authentication.
// The command "synod certs" makes such certificates.
type TLS pki.Handle

// NewTLS returns an error unless certificate is a member's, comes with its key,
// was issued under one of cas, and is valid now.
func NewTLS(certificate tls.Certificate, cas *x509.CertPool) (*TLS, error) {
	identity, err := pki.NewIdentity(certificate, cas)
	if err != nil {
		return nil, err
	}
	return (*TLS)(pki.Fixed(identity).Handle()), nil
}

// LoadTLS is [LoadTLSFiles] for the files ca.crt, NAME.crt and NAME.key in dir.
func LoadTLS(dir, name string) (*TLS, error) {
	in := pki.FilesIn(dir, name)
	return LoadTLSFiles(TLSFiles{Cert: in.Cert, Key: in.Key, CA: in.CA})
}

// TLSFiles says where a member's certificates are, and which others it accepts.
type TLSFiles struct {
	// Cert, Key and CA are required, and are PEM files. Cert may hold a chain,
	// and CA several CAs.
	Cert, Key, CA string
	// CRL names a file that lists revoked certificates, in DER or PEM.
	CRL string
	// AllowedNames, unless empty, are the only common names that other members
	// may have. Likewise their certificates must cover one of AllowedHosts.
	AllowedNames, AllowedHosts []string

	// The rest make room for other kinds of certificate. "pbft" refuses them.

	// SharedNames lets a common name be other than the member's name, or absent.
	// A certificate then proves only the hosts that it covers.
	SharedNames bool
	// DialCert and DialKey are shown when this member dials another. Each
	// certificate then has to allow only its own end's kind of authentication.
	// All members have them, or none does.
	DialCert, DialKey string
	// AnyDialHost, with DialCert, accepts a member whose certificate for dialling
	// does not cover its address. Any client certificate of the CA will then do,
	// unless AllowedNames rules it out.
	AnyDialHost bool
}

// LoadTLSFiles is [NewTLS] for files. A running node follows changes to them: it
// reads them for each new connection, and within seconds stops listening to a
// member that they no longer vouch for. If it could not start with the new files,
// it logs that once and keeps what it has. Under "pbft" the key cannot change.
func LoadTLSFiles(f TLSFiles) (*TLS, error) {
	source, err := pki.ForPeers(
		pki.Files{Cert: f.Cert, Key: f.Key, DialCert: f.DialCert, DialKey: f.DialKey, CA: f.CA, CRL: f.CRL},
		pki.Policy{
			AllowedNames: slices.Clone(f.AllowedNames), AllowedHosts: slices.Clone(f.AllowedHosts),
			SharedNames: f.SharedNames, AnyDialHost: f.AnyDialHost,
		})
	if err != nil {
		return nil, err
	}
	return (*TLS)(source.Handle()), nil
}

func (c Config) exposure() host.Exposure {
	return host.Exposure{Authenticated: c.TLS != nil && !(*pki.Handle)(c.TLS).Unproven(), Insecure: c.Insecure}
}

func (c Config) checkExposure() error {
	addrs := lists.Map(c.Peers, func(p Peer) string { return p.Addr })
	return c.exposure().CheckNode(addrs[c.ownIndex()], c.Listeners, addrs)
}

// bindTLS holds the certificates, now and as they are replaced, to this member.
// It returns a keyring if the engine needs one.
func (c Config) bindTLS(kind engines.Kind) (byzantine.Keyring, error) {
	switch {
	case c.TLS == nil:
		return nil, nil
	case c.TLS.identities() == nil:
		return nil, errors.New("the TLS settings are empty; make them with NewTLS or LoadTLS")
	}
	member := pki.Member{Name: c.Name, Addr: c.Peers[c.ownIndex()].Addr, Signs: kind.Byzantine, Members: c.names()}
	identity, err := c.TLS.identities().Bind(member, c.Logger)
	if err != nil || !kind.Byzantine {
		return nil, err
	}
	return identity.Keyring()
}

// source returns what gives the current identity, or nil if t is.
func (t *TLS) source() func() *pki.Identity {
	if t == nil {
		return nil
	}
	return t.identities().Current
}

func (t *TLS) identities() *pki.Source { return (*pki.Handle)(t).Source() }

package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/lists"
)

// An Identity is a member's certificate and key, and whom it trusts. It never
// changes: to replace a certificate is to replace the Identity.
type Identity struct {
	keys
	*trust
	policy Policy
}

// keys are what a member shows to others.
type keys struct {
	certificate tls.Certificate
	chain       []*x509.Certificate // certificate, parsed; the member's own is first
	dialling    *keys               // nil if it dials with the same
}

// trust is what it judges others by.
type trust struct {
	cas     *x509.CertPool  // nil on a client port that asks for no certificate, and for unproven peers
	revoked map[string]bool // by serial number
}

// NewIdentity checks that certificate is a peer certificate of cas, valid now.
func NewIdentity(certificate tls.Certificate, cas *x509.CertPool) (*Identity, error) {
	if cas == nil { // which to package x509 would mean every public CA
		return nil, errors.New("a pool of CA certificates is required")
	}
	chain, err := parseChain(certificate)
	if err != nil {
		return nil, err
	}
	id := &Identity{keys: keys{certificate: certificate, chain: chain}, trust: &trust{cas: cas.Clone()}}
	if err := id.checkOwn(); err != nil {
		return nil, errors.New(Explain(err))
	}
	return id, nil
}

func parseChain(certificate tls.Certificate) (chain []*x509.Certificate, err error) {
	for _, der := range certificate.Certificate {
		parsed, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("the certificate is malformed: %w", err)
		}
		chain = append(chain, parsed)
	}
	switch {
	case len(chain) == 0:
		return nil, errors.New("a certificate is required")
	case !belongTogether(chain[0], certificate.PrivateKey):
		return nil, fmt.Errorf("the private key is not that of the certificate of %q", chain[0].Subject.CommonName)
	}
	return chain, nil
}

// checkOwn returns an error unless this member's certificates are of a kind that
// it would take from another.
func (id *Identity) checkOwn() error {
	if id.dialling != nil {
		if err := id.verifyMember(id.dialling.chain, x509.ExtKeyUsageClientAuth); err != nil {
			return err
		}
	}
	return id.verifyMember(id.chain, x509.ExtKeyUsageServerAuth)
}

// verifyOther judges the far end of a connection between members, which is a client if it dialled.
func (id *Identity) verifyOther(chain []*x509.Certificate, end x509.ExtKeyUsage) error {
	if err := id.verifyMember(chain, end); err != nil {
		return err
	}
	return id.permits(chain)
}

// verifyMember checks the issuer, the dates and the form of a member's certificate.
func (id *Identity) verifyMember(chain []*x509.Certificate, end x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("there is no certificate")
	}
	leaf, options := chain[0], id.options(chain)
	switch {
	case id.policy.Unproven:
		return nil
	case id.dialling != nil: // each end has a certificate of its own
		options.KeyUsages = []x509.ExtKeyUsage{end}
		_, err := leaf.Verify(options)
		return err
	case id.policy.SharedNames:
		return verifyBothEnds(leaf, options)
	}
	return verifyPeer(leaf, options)
}

// verifyClient returns an error unless a client may connect with chain now.
func (id *Identity) verifyClient(chain []*x509.Certificate) error {
	options := id.options(chain)
	options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if _, err := chain[0].Verify(options); err != nil {
		return err
	}
	return id.permits(chain)
}

func (t *trust) options(chain []*x509.Certificate) x509.VerifyOptions {
	intermediates := x509.NewCertPool()
	for _, c := range chain[1:] {
		intermediates.AddCert(c)
	}
	return x509.VerifyOptions{Roots: t.cas, Intermediates: intermediates, CurrentTime: time.Now()}
}

// verifyPeer checks a certificate that is to prove a member's name.
func verifyPeer(leaf *x509.Certificate, options x509.VerifyOptions) error {
	err := verifyBothEnds(leaf, options)
	if err == nil && leaf.Subject.CommonName == "" {
		return errors.New("the certificate has no common name, which has to be the member's name")
	}
	return err
}

func verifyBothEnds(leaf *x509.Certificate, options x509.VerifyOptions) error {
	// Verify is content with any one of the usages that it is given.
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		_, err := leaf.Verify(options)
		if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.IncompatibleUsage {
			return notAPeerError{leaf}
		} else if err != nil {
			return err
		}
	}
	if len(hostsOf(leaf)) == 0 {
		return notAPeerError{leaf}
	}
	return nil
}

// Covers returns an error unless the certificate is for the host of a host:port.
func Covers(certificate *x509.Certificate, address string) error {
	host := endpoint.Host(address)
	if host == "" {
		return fmt.Errorf("the address %q is not of the form host:port", address)
	}
	return certificate.VerifyHostname(host)
}

// Covers returns an error unless other members would take this one for the member at address.
func (id *Identity) Covers(address string) error {
	if id.policy.Unproven {
		return nil
	}
	return Covers(id.chain[0], address)
}

func hostsOf(certificate *x509.Certificate) (hosts []string) {
	return append(lists.Map(certificate.IPAddresses, net.IP.String), certificate.DNSNames...)
}

// AcceptPeers configures the listening end of a connection between members.
func (id *Identity) AcceptPeers() *tls.Config {
	config := id.betweenPeers(x509.ExtKeyUsageClientAuth)
	config.Certificates = []tls.Certificate{id.certificate}
	config.ClientAuth = tls.RequireAnyClientCert // VerifyConnection does the rest
	return config
}

// DialPeer configures the dialling end, for a member on the given host.
func (id *Identity) DialPeer(host string) *tls.Config {
	config := id.betweenPeers(x509.ExtKeyUsageServerAuth)
	config.ServerName, config.RootCAs, config.InsecureSkipVerify = host, id.cas, id.policy.Unproven
	config.Certificates = []tls.Certificate{cmp.Or(id.dialling, &id.keys).certificate}
	return config
}

func (id *Identity) betweenPeers(farEnd x509.ExtKeyUsage) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection:            func(s tls.ConnectionState) error { return id.verifyOther(s.PeerCertificates, farEnd) },
	}
}

// acceptClients configures a connection to the client port. If there are CAs,
// the client must show a certificate of one, and admitted is told which.
func (id *Identity) acceptClients(admitted func([]*x509.Certificate)) *tls.Config {
	config := &tls.Config{
		MinVersion:   max(id.policy.MinVersion, tls.VersionTLS12), // as etcd, for clients built on old libraries
		MaxVersion:   id.policy.MaxVersion,
		CipherSuites: id.policy.CipherSuites,
		Certificates: []tls.Certificate{id.certificate},
		NextProtos:   []string{"h2", "http/1.1"},
		// A resumed session would rest on what was trusted when it began.
		SessionTicketsDisabled: true,
	}
	if id.cas != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, id.cas
		config.VerifyConnection = func(s tls.ConnectionState) error {
			err := id.permits(s.PeerCertificates)
			if err == nil {
				admitted(s.PeerCertificates)
			}
			return err
		}
	}
	return config
}

package pki

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	year           = 365 * 24 * time.Hour
	caLifetime     = 20 * year
	holderLifetime = 10 * year
	backdating     = 24 * time.Hour // for machines whose clocks are behind
	maxHosts       = 8              // which keeps a certificate within MaxCredential
	maxHostLength  = 253
)

// A name becomes part of a file's.
var (
	validName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	validDNSName = regexp.MustCompile(`^([A-Za-z0-9_][A-Za-z0-9_-]*\.)*[A-Za-z][A-Za-z0-9_-]*$`)
)

// A Holder is whom a certificate is for: a member, or with no hosts a client.
type Holder struct {
	Name  string
	Hosts []string // IP addresses and DNS names
}

// Check returns an error if no certificate can be made for h.
func (h Holder) Check() error {
	switch {
	case !validName.MatchString(h.Name):
		return fmt.Errorf("the name %q must be 1 to 64 letters, digits, dots, dashes and underscores, with a letter or digit first", h.Name)
	case strings.EqualFold(h.Name, caName):
		return fmt.Errorf("the name %q is taken by the CA's own files", h.Name)
	case len(h.Hosts) > maxHosts:
		return fmt.Errorf("%q has %d hosts, and may have at most %d", h.Name, len(h.Hosts), maxHosts)
	}
	for _, host := range h.Hosts {
		ip, err := netip.ParseAddr(host)
		if err == nil && (ip.IsUnspecified() || ip.Zone() != "") || err != nil && !validDNSName.MatchString(host) || len(host) > maxHostLength {
			return fmt.Errorf("%q has the host %q; give the IP address or DNS name that others dial, with no scheme or port", h.Name, host)
		}
	}
	return nil
}

// An Authority is a CA with its key.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// authorityPrefix begins the common name of every CA that is made here.
const authorityPrefix = "Synod CA "

// IssuedHere reports whether a certificate is from a CA that [NewAuthority] has made.
func IssuedHere(leaf *x509.Certificate) bool {
	return strings.HasPrefix(leaf.Issuer.CommonName, authorityPrefix)
}

// MayServe reports whether a certificate is good for a server, as a member's is and a client's should not be.
func MayServe(leaf *x509.Certificate) bool {
	usages := leaf.ExtKeyUsage
	return len(usages) == 0 || slices.Contains(usages, x509.ExtKeyUsageServerAuth) || slices.Contains(usages, x509.ExtKeyUsageAny)
}

// NewAuthority makes a CA for a key. Its name comes from the key, so that a log
// can tell two CAs apart.
func NewAuthority(key crypto.Signer, now time.Time) (*Authority, error) {
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("%s%.4x", authorityPrefix, sha256.Sum256(public))},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(caLifetime),
		KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
	}
	certificate, err := (&Authority{template, key}).sign(template, key.Public())
	if err != nil {
		return nil, err
	}
	return &Authority{certificate, key}, nil
}

// Pool returns a pool that trusts a alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.certificate)
	return pool
}

// Issue certifies that key is h's.
func (a *Authority) Issue(h Holder, key crypto.Signer, now time.Time) (tls.Certificate, error) {
	if err := h.Check(); err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: h.Name},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(holderLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if template.NotAfter.After(a.certificate.NotAfter) {
		template.NotAfter = a.certificate.NotAfter
	}
	if len(h.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	addHosts(template, h.Hosts)
	leaf, err := a.sign(template, key.Public())
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}

func addHosts(template *x509.Certificate, hosts []string) {
	for _, host := range hosts {
		if ip, err := netip.ParseAddr(host); err == nil {
			template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
}

func (a *Authority) sign(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func belongTogether(certificate *x509.Certificate, key crypto.PrivateKey) bool {
	if short, ok := key.(ed25519.PrivateKey); ok && len(short) != ed25519.PrivateKeySize {
		return false // its methods would panic
	}
	signer, isSigner := key.(crypto.Signer)
	public, isKnown := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return isSigner && isKnown && public.Equal(signer.Public())
}

package pki

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Policy adjusts which certificates of the trusted CAs are let in, and how.
type Policy struct {
	// AllowedNames, unless empty, are the only common names that are let in.
	// Likewise a certificate must cover one of AllowedHosts.
	AllowedNames, AllowedHosts []string

	// SharedNames says that a member's common name need not be its own name.
	SharedNames bool
	// AnyDialHost says that a certificate which serves only for dialling need not
	// cover its member's address.
	AnyDialHost bool
	// Unproven says that members take any certificate, so that TLS only encrypts.
	Unproven bool
	members  []string // names that are known to be members'

	// These are for clients. Members speak TLS 1.3, whose suites are fixed.
	MinVersion, MaxVersion uint16
	CipherSuites           []uint16
}

// permits checks what is left to check of a chain from a trusted CA.
func (id *Identity) permits(chain []*x509.Certificate) error {
	for _, c := range chain {
		if id.revoked[c.SerialNumber.String()] {
			return fmt.Errorf("%s is revoked", describe(c))
		}
	}
	leaf, names, hosts := chain[0], id.policy.AllowedNames, id.policy.AllowedHosts
	if len(names) > 0 && !slices.Contains(names, leaf.Subject.CommonName) {
		return fmt.Errorf("%s has none of the allowed names, %q", describe(leaf), strings.Join(names, ","))
	}
	if len(hosts) > 0 && !slices.ContainsFunc(hosts, func(host string) bool { return leaf.VerifyHostname(host) == nil }) {
		return fmt.Errorf("%s has none of the allowed hosts, %q", describe(leaf), strings.Join(hosts, ","))
	}
	return nil
}

// Sender returns the name of a verified peer that says that it listens at address,
// or an error if its certificate is not for that address.
//
// Limits go by this name. So where several members may have one common name, the
// address is added to tell them apart.
func (id *Identity) Sender(leaf *x509.Certificate, address string) (string, error) {
	if id.policy.Unproven {
		return "@" + address, nil
	}
	if id.dialling == nil || !id.policy.AnyDialHost {
		if err := Covers(leaf, address); err != nil {
			return "", err
		}
	}
	name := leaf.Subject.CommonName
	if !id.policy.SharedNames || slices.Contains(id.policy.members, name) && name != id.dialler().Subject.CommonName {
		return name, nil
	}
	return fmt.Sprintf("%s@%s", name, address), nil
}

// dialler returns the certificate that this member dials with.
func (id *Identity) dialler() *x509.Certificate { return cmp.Or(id.dialling, &id.keys).chain[0] }

// A Member is the one whom an identity has to fit.
type Member struct {
	Name, Addr string
	Members    []string // the names of the members that are known
	Signs      bool     // the key also signs votes
}

func (m Member) check(id *Identity) error {
	if m.Signs && (id.policy.SharedNames || id.policy.Unproven || id.dialling != nil) {
		return errors.New("under pbft a member has one certificate, and that bears its own name")
	}
	if err := id.checkOwn(); err != nil || id.policy.Unproven {
		return err
	}
	if name := id.dialler().Subject.CommonName; name != m.Name && !id.policy.SharedNames {
		return fmt.Errorf("the certificate is that of %q, and this member is %q", name, m.Name)
	}
	if err := Covers(id.chain[0], m.Addr); err != nil {
		return err
	}
	if _, err := id.Sender(id.dialler(), m.Addr); err != nil || !m.Signs {
		return err
	}
	_, err := id.Keyring()
	return err
}

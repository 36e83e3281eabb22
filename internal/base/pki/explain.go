package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"
)

// noSharedSignature is in the words of package tls, which has no type for this error.
const noSharedSignature = "doesn't support any of the certificate's signature algorithms"

type notAPeerError struct{ certificate *x509.Certificate }

func (e notAPeerError) Error() string {
	return describe(e.certificate) + " is not a member's, which names a host " +
		"and allows both server and client authentication"
}

func describe(c *x509.Certificate) string {
	if c.Subject.CommonName == "" {
		return fmt.Sprintf("the nameless certificate for %.64q", strings.Join(hostsOf(c), ","))
	}
	return fmt.Sprintf("the certificate of %.64q", c.Subject.CommonName)
}

// Explain says why a certificate was refused. Unlike the words of package x509,
// these are the same each time, so a log can tell that it has said them.
func Explain(err error) string {
	if e, ok := errors.AsType[x509.UnknownAuthorityError](err); ok && e.Cert != nil {
		return fmt.Sprintf("%s is from another CA, %.64q", describe(e.Cert), e.Cert.Issuer.CommonName)
	}
	if e, ok := errors.AsType[x509.HostnameError](err); ok {
		hosts := strings.Join(hostsOf(e.Certificate), ",")
		return fmt.Sprintf("%s is for the hosts %.256q, not for %q", describe(e.Certificate), hosts, e.Host)
	}
	if c := outOfDate(err); c != nil && time.Now().Before(c.NotBefore) {
		return fmt.Sprintf("%s is not valid until %s; check the clocks", describe(c), c.NotBefore.Format(time.RFC3339))
	} else if c != nil {
		return fmt.Sprintf("%s expired at %s", describe(c), c.NotAfter.Format(time.RFC3339))
	}
	if strings.Contains(err.Error(), noSharedSignature) {
		return "it cannot use this member's kind of key; for a browser, make the certificate with synod certs --browser"
	}
	return err.Error()
}

// outOfDate returns the certificate whose dates err is about, if it is about dates.
func outOfDate(err error) *x509.Certificate {
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		return e.Cert
	}
	return nil
}

package pki

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// SelfSign returns the files of a certificate that vouches for itself, which are cert.pem and
// key.pem in dir. It makes both anew, unless they are there, in date and for all the hosts.
func SelfSign(dir string, hosts []string, now, until time.Time) (Files, error) {
	files := Files{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")}
	if pair, err := LoadPair(files.Cert, files.Key); err == nil && now.After(pair.Leaf.NotBefore) && now.Before(pair.Leaf.NotAfter) &&
		!slices.ContainsFunc(hosts, func(host string) bool { return pair.Leaf.VerifyHostname(host) != nil }) {
		return files, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return files, err
	}
	for _, path := range []string{files.Cert, files.Key} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return files, err
		}
	}
	key, err := openKey(files.Key, newP256Key)
	if err != nil {
		return files, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"Synod, self-signed"}},
		NotBefore: now.Add(-backdating), NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	addHosts(template, hosts)
	certificate, err := (&Authority{template, key}).sign(template, key.Public())
	if err != nil {
		return files, err
	}
	return files, create(files.Cert, 0o644, "CERTIFICATE", certificate.Raw)
}

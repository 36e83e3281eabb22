package pki

import (
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// A Result is one certificate of a certs directory.
type Result struct {
	Holder
	File    string
	Expires time.Time
	Made    bool // false if it was there already
}

// Make gives each holder a certificate in dir, under the CA that is there or a
// new one, whose Result comes first. A certificate that is there is kept, and is
// an error if it is not what was asked for. A key that is there alone is
// certified: that is how a certificate is renewed, or an interrupted run finished.
// A member's new key is Ed25519, and any other P-256.
func Make(dir string, holders []Holder, now time.Time) ([]Result, error) {
	return makeWith(func() crypto.Signer { return NewKey() }, dir, holders, now)
}

func makeWith(newMemberKey func() crypto.Signer, dir string, holders []Holder, now time.Time) ([]Result, error) {
	if err := CheckAll(holders); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ca, made, err := openAuthority(dir, now)
	if err != nil {
		return nil, err
	}
	results := []Result{{Holder{Name: caName}, CAFile(dir), ca.certificate.NotAfter, made}}
	// What is there is checked first, so that a conflict leaves dir as it was.
	for _, h := range holders {
		r := Result{Holder: h, File: CertFile(dir, h.Name), Made: !exists(CertFile(dir, h.Name))}
		if !r.Made {
			if r.Expires, err = ca.review(dir, h, now); err != nil {
				return nil, err
			}
		}
		results = append(results, r)
	}
	for i, h := range holders {
		if r := &results[1+i]; r.Made {
			if r.Expires, err = ca.issueInto(dir, h, newMemberKey, now); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

// CheckAll is [Holder.Check] for holders that are to share a directory.
func CheckAll(holders []Holder) error {
	for i, h := range holders {
		if err := h.Check(); err != nil {
			return err
		}
		// Some file systems ignore case.
		if slices.ContainsFunc(holders[:i], func(other Holder) bool { return strings.EqualFold(other.Name, h.Name) }) {
			return fmt.Errorf("the name %q is given twice", h.Name)
		}
	}
	return nil
}

func openAuthority(dir string, now time.Time) (ca *Authority, made bool, err error) {
	certFile, keyFile := CAFile(dir), KeyFile(dir, caName)
	if exists(certFile) {
		ca, err = loadAuthority(certFile, keyFile, now)
		return ca, false, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, false, err
	}
	if !exists(keyFile) && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ".crt") }) {
		return nil, false, fmt.Errorf("%q holds certificates but not their CA; restore ca.crt and ca.key, or choose another directory", dir)
	}
	key, err := openKey(keyFile, newP256Key)
	if err != nil {
		return nil, false, err
	}
	if ca, err = NewAuthority(key, now); err != nil {
		return nil, false, err
	}
	return ca, true, create(certFile, 0o644, "CERTIFICATE", ca.certificate.Raw)
}

func loadAuthority(certFile, keyFile string, now time.Time) (*Authority, error) {
	if !exists(keyFile) {
		return nil, fmt.Errorf("%q is missing, and only it can sign for %q; make certificates where it is kept", keyFile, certFile)
	}
	bundle, bundleErr := loadBundle(certFile)
	key, keyErr := ReadKey(keyFile)
	if err := cmp.Or(bundleErr, keyErr); err != nil {
		return nil, err
	}
	// During a move to a new CA the file holds both, in either order.
	err := fmt.Errorf("%q is not the key of any certificate in %q", keyFile, certFile)
	for _, c := range bundle {
		pair, mismatch := tls.X509KeyPair(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}), key)
		switch {
		case mismatch != nil:
		case !c.IsCA:
			err = fmt.Errorf("%q is not the certificate of a CA", certFile)
		case now.After(c.NotAfter):
			err = fmt.Errorf("%q has expired; remove it to have it renewed", certFile)
		default:
			return &Authority{c, pair.PrivateKey.(crypto.Signer)}, nil
		}
	}
	return nil, err
}

// review returns when h's certificate expires, or why it will not do.
func (a *Authority) review(dir string, h Holder, now time.Time) (time.Time, error) {
	pair, err := LoadPair(CertFile(dir, h.Name), KeyFile(dir, h.Name))
	if err == nil {
		err = a.matches(pair, h, now)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("%q exists, but %s; remove it to have a new one made", CertFile(dir, h.Name), Explain(err))
	}
	return pair.Leaf.NotAfter, nil
}

func (a *Authority) matches(pair tls.Certificate, h Holder, now time.Time) error {
	leaf := pair.Leaf
	options := x509.VerifyOptions{Roots: a.Pool(), CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	if _, err := leaf.Verify(options); err != nil {
		return err
	}
	notPeer := verifyPeer(leaf, options)
	switch {
	case leaf.Subject.CommonName != h.Name:
		return fmt.Errorf("it is %s", describe(leaf))
	case len(h.Hosts) == 0 && notPeer == nil:
		return errors.New("it is a member's, and not a client's")
	case len(h.Hosts) > 0 && notPeer != nil:
		return notPeer
	}
	for _, host := range h.Hosts {
		if err := leaf.VerifyHostname(host); err != nil {
			return err
		}
	}
	return nil
}

func (a *Authority) issueInto(dir string, h Holder, newKey func() crypto.Signer, now time.Time) (expires time.Time, err error) {
	if len(h.Hosts) == 0 {
		newKey = newP256Key
	}
	key, err := openKey(KeyFile(dir, h.Name), newKey)
	if err != nil {
		return expires, err
	}
	pair, err := a.Issue(h, key, now)
	if err != nil {
		return expires, err
	}
	return pair.Leaf.NotAfter, create(CertFile(dir, h.Name), 0o644, "CERTIFICATE", pair.Leaf.Raw)
}

// exists errs towards yes: reading the file then explains what is wrong.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// create writes a PEM file that must not exist.
func create(path string, mode fs.FileMode, kind string, der []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// A browser takes Ed25519 nowhere in TLS: not for a server, a client or their CA. So
// only a member, who may have to sign votes, is given such a key.

// MakeForBrowsers is [Make] for members that a browser can connect to, and that cannot
// sign votes. It is an error if a key that is there would keep a browser out.
func MakeForBrowsers(dir string, holders []Holder, now time.Time) ([]Result, error) {
	if err := CheckAll(holders); err != nil {
		return nil, err
	}
	if isEd25519(KeyFile(dir, caName)) {
		return nil, fmt.Errorf("the CA in %q has an Ed25519 key, which browsers refuse; make a new CA in another directory", dir)
	}
	for _, h := range holders {
		if path := KeyFile(dir, h.Name); isEd25519(path) {
			return nil, fmt.Errorf("%q is an Ed25519 key, which browsers refuse; remove it and its certificate, "+
				"or under pbft, which needs it, ask for another name", path)
		}
	}
	return makeWith(newP256Key, dir, holders, now)
}

package pki

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/synod/synod/internal/base/textfile"
)

const (
	caName      = "ca"
	maxFileSize = 1 << 20
)

// CertFile returns where a certs directory has a holder's certificate.
func CertFile(dir, name string) string { return filepath.Join(dir, name+".crt") }

// KeyFile returns where a certs directory has a holder's key.
func KeyFile(dir, name string) string { return filepath.Join(dir, name+".key") }

// CAFile returns where a certs directory has the CA's certificate.
func CAFile(dir string) string { return CertFile(dir, caName) }

// Files names the files of one side of a member: that of its peers, or of its clients.
type Files struct {
	Cert, Key string
	// DialCert and DialKey, if given, are shown when this member dials another.
	DialCert, DialKey string
	CA, CRL           string
}

// FilesIn returns a holder's files in a certs directory.
func FilesIn(dir, name string) Files {
	return Files{Cert: CertFile(dir, name), Key: KeyFile(dir, name), CA: CAFile(dir)}
}

// Load reads and checks a member's identity from a certs directory, once.
func Load(dir, name string) (*Identity, error) {
	source, err := ForPeers(FilesIn(dir, name), Policy{})
	if err != nil {
		return nil, err
	}
	return source.current, nil
}

func (f Files) readKeys() (keys, error) {
	pair, err := LoadPair(f.Cert, f.Key)
	if err != nil {
		return keys{}, err
	}
	chain, err := parseChain(pair)
	if err != nil {
		return keys{}, fmt.Errorf("cannot use %q: %w", f.Cert, err)
	}
	if f.DialCert == "" && f.DialKey == "" {
		return keys{pair, chain, nil}, nil
	}
	dialling, err := Files{Cert: f.DialCert, Key: f.DialKey}.readKeys()
	return keys{pair, chain, &dialling}, err
}

func (f Files) readTrust() (t *trust, err error) {
	t = &trust{}
	if f.CA != "" {
		t.cas, err = LoadPool(f.CA)
	}
	if f.CRL != "" && err == nil {
		t.revoked, err = loadRevoked(f.CRL)
	}
	return t, err
}

// digest changes whenever a file does, however it was replaced. Times and sizes
// would miss a quick rewrite.
func (f Files) digest() (sum [sha256.Size]byte) {
	hash := sha256.New()
	for _, path := range []string{f.Cert, f.Key, f.DialCert, f.DialKey, f.CA, f.CRL} {
		if path != "" {
			content, err := ReadFile(path)
			_, _ = fmt.Fprintln(hash, len(content), err) // a hash cannot fail
			hash.Write(content)
		}
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// loadRevoked returns the serial numbers in a file of revocation lists: one in
// DER, or any number in PEM. The file is trusted as the CA file is, so its
// signatures and dates are not checked.
func loadRevoked(path string) (map[string]bool, error) {
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	blocks := []*pem.Block{{Bytes: content}}
	if _, err := x509.ParseRevocationList(content); err != nil {
		text, _ := readPEM(path)
		if blocks = blocksOf(text); len(blocks) == 0 {
			return nil, fmt.Errorf("%q is not a whole revocation list of version 2, in DER or PEM form", path)
		}
	}
	revoked := map[string]bool{}
	for _, block := range blocks {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%q is not a revocation list of version 2: %w", path, err)
		}
		for _, entry := range list.RevokedCertificateEntries {
			revoked[entry.SerialNumber.String()] = true
		}
	}
	return revoked, nil
}

// LoadPool reads a file of one or more CA certificates.
func LoadPool(path string) (*x509.CertPool, error) {
	bundle, err := loadBundle(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	for _, certificate := range bundle {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// loadBundle refuses a certificate that it cannot read. To pass over it would
// shut out that CA's holders with no word of why.
func loadBundle(path string) (bundle []*x509.Certificate, err error) {
	content, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	for i, block := range blocksOf(content) {
		if !strings.HasSuffix(block.Type, "CERTIFICATE") {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("block %d of %q is not a plain certificate: %w", i+1, path, err)
		}
		bundle = append(bundle, certificate)
	}
	if len(bundle) == 0 {
		return nil, fmt.Errorf("%q holds no certificate in PEM form", path)
	}
	return bundle, nil
}

// LoadPair reads a certificate and its key.
func LoadPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, err := readPEM(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ReadKey(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return pair, fmt.Errorf("%q and %q are not a certificate and its key: %s", certFile, keyFile, strings.TrimPrefix(err.Error(), "tls: "))
	}
	return pair, nil
}

// ClientConfig returns the TLS of a client that has these files. Without a CA file it
// trusts the system's CAs, and without a certificate it shows none.
func ClientConfig(f Files) (config *tls.Config, err error) {
	config = &tls.Config{}
	if f.CA != "" {
		if config.RootCAs, err = LoadPool(f.CA); err != nil {
			return nil, err
		}
	}
	if f.Cert != "" {
		pair, err := LoadPair(f.Cert, f.Key)
		if err != nil {
			return nil, err
		}
		// Shown even to a member of another CA, which can then say that it is.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// ReadKey returns the text of a PEM file that holds a key, unless that has a passphrase.
func ReadKey(path string) ([]byte, error) {
	content, err := readPEM(path)
	for _, block := range blocksOf(content) {
		if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
			return nil, fmt.Errorf("the key in %q has a passphrase; write a copy without one, as with openssl pkey", path)
		}
	}
	return content, err
}

// readPEM refuses a block that package pem would pass over, or a file that is
// still being written could pass for a shorter bundle or chain.
func readPEM(path string) ([]byte, error) {
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Read(bytes.NewReader(content), maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read %q as PEM text (DER and PKCS #12 need converting): %w", path, err)
	}
	if strings.Count(text, "-----BEGIN") != len(blocksOf([]byte(text))) {
		return nil, fmt.Errorf("%q has a PEM block that is cut short, is damaged, or does not begin a line, "+
			"as after indenting, or joining files that have a byte order mark or no last newline", path)
	}
	return []byte(text), nil
}

func blocksOf(text []byte) (blocks []*pem.Block) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}

// ReadFile returns the bytes of a certificate or a key, within a limit.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read a certificate or key: %w", err)
	}
	defer func() { _ = file.Close() }() // it was only read
	content, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("%q is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return content, err
}

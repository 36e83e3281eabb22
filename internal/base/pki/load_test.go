package pki

import (
	"bytes"
	"encoding/pem"
	"os"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestNoCAOfABundleIsPassedOver(t *testing.T) {
	first, second := newCA(time.Now()).pem(), newCA(time.Now()).pem()
	path, bom := CAFile(t.TempDir()), []byte("\ufeff")
	for cause, parts := range map[string][][]byte{
		"byte order mark": {bom, first, bom, second},
		"indenting":       {first, []byte("  "), bytes.ReplaceAll(second, []byte("\n"), []byte("\n  "))},
		"no last newline": {bytes.TrimSpace(first), second},
		"block 2 of":      {first, pemOf("CERTIFICATE", []byte("damaged"))},
		"DER":             {blocksOf(first)[0].Bytes},
	} {
		write(path, parts...)
		_, err := LoadPool(path)
		testkit.WantError(t, err, cause)
	}
	write(path, bom, bytes.ReplaceAll(first, []byte("\n"), []byte("\r\n")), []byte("subject=CN = Next\n"), second)
	if got := len(testkit.Value(loadBundle(path))); got != 2 {
		t.Errorf("%d of 2 CAs were read", got)
	}
}

func TestAKeyWithAPassphraseIsNamedAsSuch(t *testing.T) {
	ca := newCA(time.Now())
	files := filesOf(t, ca, ca.now(member("a")))
	for _, block := range []*pem.Block{
		{Type: "ENCRYPTED PRIVATE KEY"},
		{Type: "RSA PRIVATE KEY", Headers: map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-128-CBC,00"}},
	} {
		write(files.Key, pem.EncodeToMemory(block))
		_, err := LoadPair(files.Cert, files.Key)
		testkit.WantError(t, err, "has a passphrase")
	}
}

func TestCertificatesAreMadeDuringAMoveToANewCA(t *testing.T) {
	dir, other := made(t, member("a")), newCA(time.Now()).pem()
	own := testkit.Value(os.ReadFile(CAFile(dir)))
	for name, bundle := range map[string][][]byte{"b": {other, own}, "c": {own, other}} {
		write(CAFile(dir), bundle...)
		testkit.Value(Make(dir, []Holder{member(name)}, time.Now()))
		write(CAFile(dir), own)
		testkit.Value(Load(dir, name))
	}
	write(CAFile(dir), other)
	_, err := Make(dir, []Holder{member("d")}, time.Now())
	testkit.WantError(t, err, "is not the key of any certificate")
}

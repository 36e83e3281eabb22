package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func made(t *testing.T, holders ...Holder) string {
	dir := filepath.Join(t.TempDir(), "certs")
	testkit.Value(Make(dir, holders, time.Now()))
	return dir
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range testkit.Value(os.ReadDir(dir)) {
		files[entry.Name()] = string(testkit.Value(os.ReadFile(filepath.Join(dir, entry.Name()))))
	}
	return files
}

func remove(dir string, names ...string) {
	for _, name := range names {
		testkit.Value(0, os.Remove(filepath.Join(dir, name)))
	}
}

func TestKeysArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	dir := made(t, member("a"), Holder{Name: "app"})
	for _, path := range []string{dir, KeyFile(dir, caName), KeyFile(dir, "a"), KeyFile(dir, "app")} {
		if mode := testkit.Value(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
	}
}

func TestASecondRunAddsUnderTheSameCA(t *testing.T) {
	dir := made(t, member("a"))
	before := contents(dir)
	results := testkit.Value(Make(dir, []Holder{member("a"), member("b")}, time.Now()))
	if results[0].Made || results[1].Made || !results[2].Made {
		t.Errorf("the results are %+v", results)
	}
	if err := testkit.Value(Load(dir, "a")).verifyOther(testkit.Value(Load(dir, "b")).chain, x509.ExtKeyUsageClientAuth); err != nil {
		t.Error(err)
	}
	if remove(dir, "b.crt", "b.key"); !maps.Equal(contents(dir), before) {
		t.Error("a file changed")
	}
}

func TestRenewalKeepsTheKey(t *testing.T) {
	dir := made(t, member("a"), member("b"))
	old := testkit.Value(testkit.Value(Load(dir, "a")).Keyring())
	remove(dir, "a.crt", "ca.crt")
	testkit.Value(Make(dir, []Holder{member("a"), member("b")}, time.Now().Add(time.Hour)))
	renewed := testkit.Value(testkit.Value(Load(dir, "a")).Keyring())
	if _, key, ok := old.Identify(renewed.Credential()); !ok || !bytes.Equal(key, old.Key()) || bytes.Equal(old.Credential(), renewed.Credential()) {
		t.Error("the new certificate is not for the old key, under the old CA")
	}
}

func TestAConflictChangesNothing(t *testing.T) {
	for cause, c := range map[string]struct {
		ask     Holder
		missing []string
	}{
		`not for "db.internal"`:           {ask: Holder{"a", []string{"db.internal"}}},
		"a member's, and not a client's":  {ask: Holder{Name: "a"}},
		"is not a member's":               {ask: member("app")},
		"a.key":                           {member("a"), []string{"a.key"}},
		"only it can sign":                {member("b"), []string{"ca.key"}},
		"certificates but not their CA":   {member("b"), []string{"ca.key", "ca.crt"}},
		"given twice":                     {ask: member("NEW")},
		"taken by the CA":                 {ask: member("CA")},
		"must be 1 to 64":                 {ask: member("../a")},
		`the host ""`:                     {ask: Holder{"b", []string{""}}},
		`the host "0.0.0.0"`:              {ask: Holder{"b", []string{"0.0.0.0"}}},
		`the host "127.0.0.256"`:          {ask: Holder{"b", []string{"127.0.0.256"}}},
		`the host "https://db.internal"`:  {ask: Holder{"b", []string{"https://db.internal"}}},
		"9 hosts, and may have at most 8": {ask: Holder{"b", make([]string, 9)}},
	} {
		dir := made(t, member("a"), Holder{Name: "app"})
		remove(dir, c.missing...)
		before := contents(dir)
		_, err := Make(dir, []Holder{member("new"), c.ask}, time.Now())
		if testkit.WantError(t, err, cause); !maps.Equal(contents(dir), before) {
			t.Errorf("%s: the directory changed", cause)
		}
	}
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	dir := made(t, member("a"))
	for name, content := range contents(dir) {
		testkit.Value(0, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+strings.ReplaceAll(content, "\n", "\r\n")), 0o600))
	}
	if _, err := Load(dir, "a"); err != nil {
		t.Error(err)
	}
}

func TestLoadNamesTheBadFile(t *testing.T) {
	for _, name := range []string{"ca.crt", "a.crt", "a.key"} {
		for _, content := range []string{"", "hello", "\x30\x82\x01\x00"} {
			dir := made(t, member("a"))
			testkit.Value(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			_, err := Load(dir, "a")
			testkit.WantError(t, err, name)
		}
	}
	if _, err := Load(t.TempDir(), "a"); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}

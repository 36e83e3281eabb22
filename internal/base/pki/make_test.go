package pki

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func made(t *testing.T, holders ...Holder) string {
	dir := filepath.Join(t.TempDir(), "certs")
	must(Make(dir, holders, time.Now()))
	return dir
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		files[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
	}
	return files
}

func remove(dir string, names ...string) {
	for _, name := range names {
		must(0, os.Remove(filepath.Join(dir, name)))
	}
}

func TestKeysArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	dir := made(t, member("a"), Holder{Name: "app"})
	for _, path := range []string{dir, KeyFile(dir, caName), KeyFile(dir, "a"), KeyFile(dir, "app")} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
	}
}

func TestASecondRunAddsUnderTheSameCA(t *testing.T) {
	dir := made(t, member("a"))
	before := contents(dir)
	results := must(Make(dir, []Holder{member("a"), member("b")}, time.Now()))
	if results[0].Made || results[1].Made || !results[2].Made {
		t.Errorf("the results are %+v", results)
	}
	if err := must(Load(dir, "a")).VerifyPeer(must(Load(dir, "b")).chain); err != nil {
		t.Error(err)
	}
	if remove(dir, "b.crt", "b.key"); !maps.Equal(contents(dir), before) {
		t.Error("a file changed")
	}
}

func TestRenewalKeepsTheKey(t *testing.T) {
	dir := made(t, member("a"), member("b"))
	old := must(must(Load(dir, "a")).Keyring())
	remove(dir, "a.crt", "ca.crt")
	must(Make(dir, []Holder{member("a"), member("b")}, time.Now().Add(time.Hour)))
	renewed := must(must(Load(dir, "a")).Keyring())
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
		if wantError(t, err, cause); !maps.Equal(contents(dir), before) {
			t.Errorf("%s: the directory changed", cause)
		}
	}
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	dir := made(t, member("a"))
	for name, content := range contents(dir) {
		must(0, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+strings.ReplaceAll(content, "\n", "\r\n")), 0o600))
	}
	if _, err := Load(dir, "a"); err != nil {
		t.Error(err)
	}
}

func TestLoadNamesTheBadFile(t *testing.T) {
	for _, name := range []string{"ca.crt", "a.crt", "a.key"} {
		for _, content := range []string{"", "hello", "\x30\x82\x01\x00"} {
			dir := made(t, member("a"))
			must(0, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			_, err := Load(dir, "a")
			wantError(t, err, name)
		}
	}
	if _, err := Load(t.TempDir(), "a"); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}

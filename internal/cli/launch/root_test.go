package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestARootPasswordIsReadAsPeopleSaveIt(t *testing.T) {
	read := func(content string) (string, error) {
		f := PasswordFile{filepath.Join(t.TempDir(), "root")}
		testkit.Must(t, os.WriteFile(f.path, []byte(content), 0o600))
		return f.Read()
	}
	for _, content := range []string{"a b", "a b\n", "a b\r\n", "a b\n\n", "\ufeffa b\r\n", "\xff\xfea\x00 \x00b\x00\r\x00\n\x00"} {
		testkit.Same(t, content, testkit.Value(read(content)), "a b")
	}
	for content, cause := range map[string]string{
		"": "must hold a password", "\ufeff\r\n": "must hold a password", "a\nb\n": "line", "a \r\n": "space", "a\x00b\x00": "UTF-8", "\xe9": "UTF-8", strings.Repeat("a", 73): "72 bytes",
	} {
		_, err := read(content)
		testkit.WantError(t, err, cause)
	}
	testkit.WantError(t, new(PasswordFile).Set(""), "names no file")
}

// None of these opens a port.
func TestTLSWithNoClientCertificateNeedsAuthentication(t *testing.T) {
	const exposed, refused, keptOn, free = "--listen-client-urls=https://0.0.0.0:1 ", "refused", "kept on", "free"
	empty := t.TempDir()
	for _, c := range []struct {
		dir, args string
		root      bool
		want      string
	}{
		{empty, exposed, false, refused},
		{empty, exposed, true, keptOn},
		{empty, "--listen-client-http-urls=https://0.0.0.0:1", true, keptOn},
		{empty, exposed + "--initial-cluster-state=existing", false, keptOn},
		{joined(t, "localhost:2380"), exposed, false, keptOn},
		{empty, exposed + "--insecure", true, free},
		{empty, exposed + "--trusted-ca-file=ca", true, free},
		{empty, "", true, free},
		{empty, "--listen-client-urls=http://0.0.0.0:1", true, refused},
		{empty, "--listen-peer-urls=https://0.0.0.0:1", true, refused},
		{empty, "--listen-metrics-urls=https://0.0.0.0:1", true, refused},
	} {
		f, flags, got := NodeFlags{FoundsWithRoot: c.root}, new(pflag.FlagSet), free
		f.RegisterNode(flags, StoreWords)
		f.RegisterStore(flags)
		testkit.Must(t, flags.Parse(strings.Fields("--name=a "+c.args)))
		if _, err := f.places(c.dir, readRecord(c.dir, f.Name)); err != nil {
			got = refused
		} else if f.KeepOn() != "" {
			got = keptOn
		}
		testkit.Same(t, c.args, got, c.want)
	}
}

package library

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/pki"
)

// withTLS gives each member a certificate of one new CA.
func (c cluster) withTLS() cluster {
	dir := c[0].t.TempDir()
	for _, m := range c {
		m.cfg.TLS = certify(m.t, dir, m.cfg.Name, "127.0.0.1")
	}
	return c
}

func certify(t *testing.T, dir, name, host string) *synod.TLS {
	_, err := pki.Make(dir, []pki.Holder{{Name: name, Hosts: []string{host}}}, time.Now())
	must(t, err)
	certificate, err := pki.LoadPair(pki.CertFile(dir, name), pki.KeyFile(dir, name))
	must(t, err)
	cas, err := pki.LoadPool(pki.CAFile(dir))
	must(t, err)
	settings, err := synod.NewTLS(certificate, cas)
	must(t, err)
	return settings
}

func TestAClusterUnderTLSKeepsOutAnotherCA(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc").withTLS().start()
	c[0].propose("x")
	c[2].stop()
	proper := c[2].cfg.TLS
	c[2:].withTLS()
	c[2].start()
	c[2].await("a refusal", func() bool { return strings.Contains(c[2].log.String(), "is from another CA") })
	c[0].propose("y")
	c[2].ReadLocal(func() {
		if strings.Contains(c[2].tape.text, "y") {
			t.Error("a member of another CA was sent a command")
		}
	})
	c[2].stop()
	c[2].cfg.TLS = proper
	if c[2].start(); c[2].read() != "xy" {
		t.Errorf("back under its own CA, it has %q", c[2].read())
	}
}

func TestStartChecksTheCertificate(t *testing.T) {
	for cause, settings := range map[string]*synod.TLS{
		"NewTLS or LoadTLS":                      {},
		`is that of "b", and this member is "a"`: certify(t, t.TempDir(), "b", "127.0.0.1"),
		`not for "127.0.0.1"`:                    certify(t, t.TempDir(), "a", "localhost"),
	} {
		cfg := newMember(t, "a").cfg
		cfg.TLS = settings
		if _, err := synod.Start(cfg, new(tape)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
		if _, err := os.Stat(cfg.Dir); err == nil {
			t.Error("the directory was made all the same")
		}
	}
}

func TestANodeFollowsItsFiles(t *testing.T) {
	t.Parallel()
	dir, c := t.TempDir(), newCluster(t, "ab")
	for _, m := range c {
		certify(t, dir, m.cfg.Name, "127.0.0.1")
		certs, err := synod.LoadTLS(dir, m.cfg.Name)
		must(t, err)
		m.cfg.TLS = certs
	}
	c.start()[0].propose("x")
	must(t, os.Remove(pki.CertFile(dir, "a")))
	certify(t, dir, "a", "127.0.0.1")
	c[0].await("a reload", func() bool { return strings.Contains(c[0].log.String(), "reloaded certificates") })
	c[1].stop()
	if c[1].start(); c[1].read() != "x" {
		t.Errorf("over new connections it has %q", c[1].read())
	}
}

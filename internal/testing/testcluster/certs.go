//go:build linux

package testcluster

import (
	"path/filepath"
	"time"

	"github.com/synod/synod/internal/base/pki"
)

const loopbackHost = "127.0.0.1"

func (cfg Config) certsDir() string { return filepath.Join(cfg.Dir, "certs") }

func (cfg Config) peerURL(addr string) string {
	if cfg.PeerTLS {
		return "https://" + addr
	}
	return "http://" + addr
}

// certify makes a member's certificate. Without PeerTLS it returns nil.
func (cfg Config) certify(name string) (*pki.Identity, error) {
	if !cfg.PeerTLS {
		return nil, nil
	}
	if _, err := pki.Make(cfg.certsDir(), []pki.Holder{{Name: name, Hosts: []string{loopbackHost}}}, time.Now()); err != nil {
		return nil, err
	}
	return pki.Load(cfg.certsDir(), name)
}

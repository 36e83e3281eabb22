package synod

import (
	"errors"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/pki"
)

func TestPeersThatProveNothingStayOnLoopback(t *testing.T) {
	files, err := pki.SelfSign(t.TempDir(), []string{"localhost"}, time.Now(), time.Now().Add(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	source, err := pki.ForPeers(files, pki.Policy{Unproven: true})
	if err != nil {
		t.Fatal(err)
	}
	cfg := Config{Name: "a", Peers: []Peer{{"a", "127.0.0.1:1"}, {"b", "192.0.2.1:1"}}, TLS: (*TLS)(source.Handle())}
	if err := cfg.checkExposure(); !errors.Is(err, ErrExposed) || !cfg.exposure().Confines() {
		t.Errorf("got %v", err)
	}
}

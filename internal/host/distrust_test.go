package host

import (
	"crypto/tls"
	"sync/atomic"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/pki"
)

func TestAPeerOfARemovedCALosesItsConnection(t *testing.T) {
	ca := newAuthority(t)
	var current atomic.Pointer[pki.Identity]
	current.Store(ca.identity("n", loopback))
	n := startNode(t, func(cfg *Config, _ *limits) { cfg.TLS = current.Load })
	conn := ca.dial(n.address, ca.issue(time.Now(), "a", loopback), helloFrom(1), frameOf("here"))
	n.expect("here")
	current.Store(newAuthority(t).identity("n", loopback))
	expectClosed(t, conn)
	n.stop()
	n.log.expectOneLine(t, "is from another CA")
}

func TestAPeerOfARemovedCAIsSentNoMore(t *testing.T) {
	ca := newAuthority(t)
	var current atomic.Pointer[pki.Identity]
	current.Store(ca.identity("n", loopback))
	n := startNode(t, func(cfg *Config, _ *limits) { cfg.TLS = current.Load })
	listener := listenAt(t, "127.0.0.1:0")
	n.send(addressOf(listener), "secret")
	raw, err := listener.Accept()
	must(t, err)
	defer func() { _ = raw.Close() }()
	answer(t, tls.Server(raw, ca.identity("a", loopback).AcceptPeers()))
	current.Store(newAuthority(t).identity("n", loopback))
	expectClosed(t, raw)
	n.stop()
	n.log.expectOneLine(t, "is from another CA")
}

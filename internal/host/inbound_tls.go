package host

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
)

// serveTLS is servePlain for a node with TLS, where the guest list takes the place of the slots.
func (in *inbound) serveTLS(ctx context.Context, raw net.Conn, end func()) (string, error) {
	identity := in.identity()
	conn, err := in.secure(raw, identity)
	if err != nil {
		return "", err
	}
	chain := conn.ConnectionState().PeerCertificates
	name := chain[0].Subject.CommonName
	r := bufio.NewReaderSize(conn, bufferSize)
	from, err := in.shakeHands(conn, r)
	if err != nil {
		return name, err
	}
	sender, err := identity.Sender(chain[0], string(from))
	if err != nil {
		return name, violation("it claims an address that is not its own: " + pki.Explain(err))
	}
	name = sender
	v := &visit{from, end}
	share, err := in.guests.enter(name, v)
	if err != nil {
		return name, err
	}
	defer in.guests.leave(name, v)
	in.lobby.Leave(raw)
	in.heardFrom(from)
	// The link has the raw connection: closing a tls.Conn writes, and so may wait.
	id := in.addLink(link{raw, name})
	defer in.endLink(id)
	in.running.Go(func() {
		verify := func(now *pki.Identity) error { return now.VerifyPeer(chain) }
		if err := pki.AwaitDistrust(ctx, in.identity, identity, verify); err != nil {
			in.refusals.Report(name, pki.Explain(err))
			end()
		}
	})
	key, _ := chain[0].PublicKey.(ed25519.PublicKey)
	return name, in.receive(ctx, conn, r, share, process.Message{From: from, Name: name, Key: key, Link: id})
}

func (in *inbound) secure(raw net.Conn, identity *pki.Identity) (*tls.Conn, error) {
	if err := raw.SetDeadline(time.Now().Add(in.limits.handshake)); err != nil {
		return nil, err
	}
	conn := tls.Server(raw, identity.AcceptPeers())
	err := diagnose(conn.Handshake())
	if errors.Is(err, errPlain) {
		_, _ = raw.Write(refusalOfPlain) // a courtesy
	}
	return conn, err
}

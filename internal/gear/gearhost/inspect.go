package gearhost

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/host/netserve"
)

// An inspection opens with a handshake from each end, which says whether it uses TLS.
// If they agree, the inspector sends its timeout in nanoseconds, as eight bytes, and
// the node a snapshot without values, to the end of the connection.
const (
	plainHandshake  = "INSPECT GEARS 1 -\n"
	secureHandshake = "INSPECT GEARS 1 +\n"

	maxSnapshotBytes = 256 << 20
	transferTime     = 30 * time.Second
)

// Errors of Inspect.
var (
	ErrWantsTLS = errors.New("the node uses TLS")
	ErrNoTLS    = errors.New("the node does not use TLS")
	errNoNode   = errors.New("it does not answer as a gear node does")
)

func shakeHands(conn net.Conn, secure bool) error {
	ours, theirs := plainHandshake, make([]byte, len(plainHandshake))
	if secure {
		ours = secureHandshake
	}
	if _, err := io.WriteString(conn, ours); err != nil {
		return err
	}
	switch _, err := io.ReadFull(conn, theirs); {
	case err != nil:
		return fmt.Errorf("%w: %w", errNoNode, err)
	case string(theirs) == ours:
		return nil
	case string(theirs) == secureHandshake:
		return ErrWantsTLS
	case string(theirs) == plainHandshake:
		return ErrNoTLS
	}
	return errNoNode
}

// answer serves one inspector, who is the one to report what goes wrong.
func (h *Host) answer(ctx context.Context, conn net.Conn) {
	if shakeHands(conn, h.cfg.TLS != nil) != nil {
		return
	}
	if h.cfg.TLS != nil {
		conn = tls.Server(conn, h.cfg.TLS().AcceptPeers())
	}
	var timeout time.Duration
	if binary.Read(conn, binary.BigEndian, &timeout) != nil {
		return
	}
	snapshot, err := h.Snapshot(ctx, timeout, false)
	if err == nil && conn.SetDeadline(time.Now().Add(transferTime)) == nil {
		_, _ = conn.Write(dataflow.Encode(snapshot))
		_ = conn.Close()
	}
}

// Inspect asks the node at an address for a snapshot of its network. It uses TLS,
// as a member, unless identity is nil.
func Inspect(ctx context.Context, address string, identity *pki.Identity, timeout time.Duration) (*dataflow.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*timeout+transferTime)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = raw.Close() })
	if err := shakeHands(raw, identity != nil); err != nil {
		return nil, err
	}
	conn := raw
	if identity != nil {
		host, _, _ := net.SplitHostPort(address) // it was good enough to dial
		conn = tls.Client(raw, identity.DialPeer(host))
	}
	if err := binary.Write(conn, binary.BigEndian, timeout); err != nil {
		return nil, errors.New(pki.Explain(err))
	}
	encoded, err := io.ReadAll(io.LimitReader(conn, maxSnapshotBytes))
	if err != nil {
		return nil, err
	}
	snapshot := new(dataflow.Snapshot)
	if err := dataflow.Decode(encoded, snapshot); err != nil {
		return nil, fmt.Errorf("its snapshot is cut short, or over %d MiB: %w", maxSnapshotBytes>>20, err)
	}
	return snapshot, nil
}

const (
	maxUnsorted  = 256 // connections that are yet to send a byte, or are inspecting
	firstByteIn  = 5 * time.Second
	inspectFirst = 'I' // with which neither TLS nor a peer's handshake begins
)

// A port is a listener that keeps back the connections of inspectors.
type port struct {
	net.Listener
	inspect func(context.Context, net.Conn)
	peers   *netserve.Handoff
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func openPort(l net.Listener, inspect func(context.Context, net.Conn)) *port {
	p := &port{Listener: l, inspect: inspect}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.peers = netserve.NewHandoff(p.ctx, l.Addr())
	p.running.Go(func() {
		_ = netserve.AcceptUpTo(p.ctx, l, maxUnsorted, &p.running, p.sort, netserve.Always) // it fails only by closing
	})
	return p
}

func (p *port) sort(conn net.Conn) {
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(p.ctx, hangUp)()
	first := make([]byte, 1)
	_ = conn.SetDeadline(time.Now().Add(firstByteIn)) // if it fails, so does the read
	whole, err := netserve.ReadAhead(conn, first)
	if err != nil {
		hangUp()
		return
	}
	if first[0] == inspectFirst {
		p.inspect(p.ctx, whole)
		hangUp()
		return
	}
	p.peers.Give(whole)
}

func (p *port) Accept() (net.Conn, error) { return p.peers.Accept() }

func (p *port) Close() error {
	p.cancel()
	return p.Listener.Close()
}

//go:build linux

package testcluster

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/pki"
)

// A Cut is a way for the link from one member to another to fail.
type Cut string

const (
	// Stall holds bytes back until the link heals, which is how lost packets
	// look through TCP. The sender is told nothing.
	Stall Cut = "stall"
	// Reset closes each connection that is used, and loses what it was carrying.
	Reset Cut = "reset"
)

// A Network is a proxy in front of each member's peer port. A Synod member sends
// only on connections that it dialled, so cutting those cuts one direction.
// Under TLS it holds the members' keys, and stands in for each end to the other.
type Network struct {
	running sync.WaitGroup
	delay   time.Duration

	mu         sync.Mutex
	changed    sync.Cond
	cuts       map[link]Cut
	identities map[string]*pki.Identity // by advertised address; nil without TLS
	open       map[io.Closer]bool       // nil once the network is closed

	bandwidth int                // bytes a second, or zero for no limit
	freeAt    map[link]time.Time // when each link has carried all that it was given
}

// A link is one direction between two members, by their advertised addresses.
type link struct{ from, to string }

func newNetwork(delay time.Duration) *Network {
	n := &Network{delay: delay, cuts: map[link]Cut{}, identities: map[string]*pki.Identity{}, open: map[io.Closer]bool{}, freeAt: map[link]time.Time{}}
	n.changed.L = &n.mu
	return n
}

// Cut stops what one member sends to another. The way back is not affected.
func (n *Network) Cut(how Cut, from, to *Member) {
	n.change(func() { n.cuts[link{from.peerAddr, to.peerAddr}] = how })
}

// Separate cuts both directions between m and each of the others.
func (n *Network) Separate(how Cut, m *Member, others ...*Member) {
	for _, other := range others {
		n.Cut(how, m, other)
		n.Cut(how, other, m)
	}
}

// Throttle limits each link to so many bytes a second, which its connections share.
func (n *Network) Throttle(bandwidth int) { n.change(func() { n.bandwidth = bandwidth }) }

// Heal undoes every cut.
func (n *Network) Heal() { n.change(func() { clear(n.cuts) }) }

func (n *Network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	n.changed.Broadcast()
}

func (n *Network) close() {
	n.change(func() {
		for c := range n.open {
			_ = c.Close()
		}
		n.open, n.cuts = nil, map[link]Cut{}
	})
	n.running.Wait()
}

// with calls use, and closes c when that returns or the network closes.
func (n *Network) with(c io.Closer, use func()) {
	defer func() { _ = c.Close() }()
	admitted := false
	n.change(func() {
		if admitted = n.open != nil; admitted {
			n.open[c] = true
		}
	})
	if admitted {
		use()
		n.change(func() { delete(n.open, c) })
	}
}

// proxy passes the connections made to the advertised address on to the actual one.
func (n *Network) proxy(advertised, actual string, identity *pki.Identity) error {
	n.change(func() { n.identities[advertised] = identity })
	listener, err := net.Listen("tcp", advertised)
	if err != nil {
		return err
	}
	n.running.Go(func() {
		n.with(listener, func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				n.running.Go(func() { n.with(conn, func() { n.relay(conn, advertised, actual) }) })
			}
		})
	})
	return nil
}

func (n *Network) identityAt(advertised string) *pki.Identity {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.identities[advertised]
}

func (n *Network) relay(sender net.Conn, advertised, actual string) {
	if n.delay > 0 {
		n.relayLate(sender, actual)
		return
	}
	if identity := n.identityAt(advertised); identity != nil {
		sender = tls.Server(sender, identity.AcceptPeers())
	}
	var handshake bytes.Buffer
	from, err := readSender(io.TeeReader(sender, &handshake))
	if err != nil {
		return
	}
	receiver, err := net.Dial("tcp", actual)
	if err != nil {
		return
	}
	n.with(receiver, func() {
		if identity := n.identityAt(from); identity != nil {
			receiver = tls.Client(receiver, identity.DialPeer(loopbackHost))
		}
		n.running.Go(func() {
			_, _ = io.Copy(sender, receiver)
			_ = sender.Close()
		})
		_, _ = io.Copy(gate{n, link{from, advertised}, receiver}, io.MultiReader(&handshake, sender))
	})
}

// readSender returns the address in a handshake, whose layout is in package host.
// Nothing else tells who dialled, as all members dial from the same IP address.
func readSender(r io.Reader) (string, error) {
	const magicAndFormat = 10
	if _, err := io.CopyN(io.Discard, r, magicAndFormat); err != nil {
		return "", err
	}
	var field []byte
	for range 2 { // the protocol, then the address
		var length uint16
		if err := binary.Read(r, binary.BigEndian, &length); err != nil {
			return "", err
		}
		field = make([]byte, length)
		if _, err := io.ReadFull(r, field); err != nil {
			return "", err
		}
	}
	return string(field), nil
}

// A gate is a writer that obeys the state of its link.
type gate struct {
	network *Network
	link    link
	to      io.Writer
}

func (g gate) Write(b []byte) (int, error) {
	if g.network.waitOutStall(g.link) == Reset {
		return 0, net.ErrClosed
	}
	<-time.After(time.Until(g.network.reserve(g.link, len(b))))
	return g.to.Write(b)
}

// maxBurst is how much unused time a link makes up, as timers fire late.
const maxBurst = 20 * time.Millisecond

// reserve returns when a link will have carried so many more bytes.
func (n *Network) reserve(l link, bytes int) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	from := time.Now().Add(-maxBurst)
	if n.bandwidth == 0 {
		return from
	}
	if n.freeAt[l].After(from) {
		from = n.freeAt[l]
	}
	n.freeAt[l] = from.Add(time.Duration(bytes) * time.Second / time.Duration(n.bandwidth))
	return n.freeAt[l]
}

func (n *Network) waitOutStall(l link) Cut {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[l] == Stall {
		n.changed.Wait()
	}
	return n.cuts[l]
}

// relayLate ends both directions when either ends. Errors are for the two ends to notice.
func (n *Network) relayLate(sender net.Conn, actual string) {
	receiver, err := net.Dial("tcp", actual)
	if err != nil {
		return
	}
	n.with(receiver, func() {
		n.running.Go(func() { n.copyLate(sender, receiver) })
		n.copyLate(receiver, sender)
	})
}

// copyLate does not have bytes wait for each other, so it adds distance and takes no bandwidth.
func (n *Network) copyLate(to, from net.Conn) {
	const mostReads, readSize = 1024, 64 << 10 // with so many on their way, the sender waits
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	queue := make(chan chunk, mostReads)
	n.running.Go(func() {
		defer close(queue)
		buffer := make([]byte, readSize)
		for size, err := from.Read(buffer); err == nil; size, err = from.Read(buffer) {
			queue <- chunk{bytes.Clone(buffer[:size]), time.Now().Add(n.delay)}
		}
	})
	for c := range queue {
		<-time.After(time.Until(c.due))
		if _, err := to.Write(c.bytes); err != nil {
			_ = from.Close() // which ends the queue
		}
	}
	_ = to.Close()
}

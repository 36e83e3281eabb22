package host

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host/netserve"
)

// outbound keeps peers for each address that the process has sent to of late: one
// for urgent frames, and one for the rest. Nothing can overtake what a socket's
// buffer holds, so they need a connection each.
type outbound struct {
	self     handshake
	identity func() *pki.Identity // nil without TLS
	dial     Dial
	limits   limits
	refusals *netserve.Refusals
	meters   meters
	gone     func(process.Event) // nil unless the process wants to know

	closing chan struct{}   // closed when peers should send what they have and end
	ctx     context.Context // ended when their time for that is up
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu            sync.Mutex // taken before any peer's
	peers, urgent peerTable

	// These belong to the loop, and are kept for their memory.
	touched []*peer
	scratch []byte
}

type peerTable map[process.Address]*peer

func newOutbound(self handshake, identity func() *pki.Identity, lim limits, refusals *netserve.Refusals) *outbound {
	o := &outbound{
		self: self, identity: identity, dial: dialAddress, limits: lim, refusals: refusals,
		closing: make(chan struct{}), peers: peerTable{}, urgent: peerTable{}, meters: meters{byAddress: map[process.Address]*meter{}},
	}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

// send sorts frames by address, so that each peer's leave in one write.
func (o *outbound) send(sends []process.Send) {
	if len(sends) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, send := range sends {
		if size := sizeOf(send.Parts); size > process.MaxFrame {
			panic(fmt.Sprintf("host: the process sent a frame of %d bytes", size))
		}
		p := o.peerAt(o.tableFor(send), send.To)
		if p == nil {
			continue
		}
		if len(p.staged) == 0 {
			o.touched = append(o.touched, p)
		}
		send.Needs = max(send.Needs, o.self.versions.lowest())
		p.staged = append(p.staged, send)
	}
	for _, p := range o.touched {
		p.send(p.staged)
		clear(p.staged)
		p.staged = p.staged[:0]
	}
	clear(o.touched)
	o.touched = o.touched[:0]
}

// tableFor chooses a frame's connection. An ordinary one that has gone quiet gets
// one urgent frame, which keeps it open: a write should not wait for a dial.
func (o *outbound) tableFor(send process.Send) peerTable {
	if p := o.peers[send.To]; !send.Urgent || p != nil && len(p.staged) == 0 && p.quiet() {
		return o.peers
	}
	return o.urgent
}

// peerAt returns the peer for an address, or nil if there are too many.
func (o *outbound) peerAt(table peerTable, address process.Address) *peer {
	if p, ok := table[address]; ok {
		return p
	}
	if len(table) >= o.limits.peers {
		o.refusals.Report(string(address), fmt.Sprintf("this node sends to %d addresses already", o.limits.peers))
		return nil
	}
	p := &peer{out: o, table: table, address: address, meter: o.meters.of(address), work: make(chan struct{}, 1), alive: make(chan struct{}, 1)}
	table[address] = p
	o.running.Go(p.run)
	return p
}

// heardFrom notes that an address has dialled us, and so is worth dialling now.
func (o *outbound) heardFrom(address process.Address) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range []*peer{o.peers[address], o.urgent[address]} {
		if p != nil {
			notify(p.alive)
		}
	}
}

func (o *outbound) sendsTo(address process.Address) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.peers[address] != nil || o.urgent[address] != nil
}

// retire forgets p, and says so, if it was given nothing since the last call.
func (o *outbound) retire(p *peer) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := !p.used && p.unsent == 0
	p.used = false
	if idle {
		delete(p.table, p.address)
	}
	return idle
}

func (o *outbound) close() {
	close(o.closing)
	deadline := time.AfterFunc(o.limits.linger, o.cancel)
	o.running.Wait()
	deadline.Stop()
	o.cancel()
}

// notify leaves a signal in a channel of capacity one, unless one is there.
func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A Dial opens a connection to a peer. If that is a [syscall.Conn], its socket is written to directly.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// A Line is a listener that also makes its node's outgoing connections. Whoever
// runs several nodes in one program can part them with it.
type Line struct {
	net.Listener
	Dial Dial
}

func dialOf(cfg Config) Dial {
	if cfg.Dial != nil {
		return foreign(cfg.Dial)
	}
	for _, listener := range cfg.Listeners {
		if line, ok := listener.(Line); ok {
			return line.Dial
		}
	}
	return dialAddress
}

func dialAddress(ctx context.Context, address string) (net.Conn, error) {
	network, address := endpoint.Network(address)
	return new(net.Dialer).DialContext(ctx, network, address)
}

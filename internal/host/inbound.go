package host

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host/netserve"
)

// inbound accepts connections, and turns their frames into messages.
type inbound struct {
	self      handshake
	limits    limits
	refusals  *netserve.Refusals
	mailbox   *mailbox
	meters    *meters
	heardFrom func(process.Address)
	identity  func() *pki.Identity // nil without TLS

	ctx     context.Context // ending it closes the listeners and connections
	cancel  context.CancelFunc
	running sync.WaitGroup
	slots   chan struct{} // holds a token for each plain connection that has finished its handshake
	lobby   netserve.Lobby
	guests  guestList

	mu       sync.Mutex
	lastLink process.Link
	links    map[process.Link]link
	// ended lists the latest links to have closed. They stay in links, because
	// the process may yet object to what they carried.
	ended []process.Link
}

type link struct {
	conn   net.Conn
	sender string // for the log
}

func startInbound(listeners []net.Listener, mailbox *mailbox, out *outbound) *inbound {
	lim := out.limits
	in := &inbound{
		self: out.self, limits: lim, refusals: out.refusals, mailbox: mailbox, meters: &out.meters, heardFrom: out.heardFrom, identity: out.identity,
		lobby:  netserve.Lobby{Limit: lim.inbound, ByHost: true},
		guests: guestList{limits: lim, sendsTo: out.sendsTo, guests: map[string]*guest{}},
		slots:  make(chan struct{}, lim.inbound), links: map[process.Link]link{},
	}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	for _, listener := range listeners {
		in.running.Go(func() { _ = netserve.Accept(in.ctx, listener, in.admit, in.retry) }) // it fails only by closing
		in.running.Go(func() {
			<-in.ctx.Done()
			_ = listener.Close()
		})
	}
	return in
}

func (in *inbound) close() {
	in.cancel()
	in.running.Wait()
}

// retry follows a failure to accept. Most likely the program is out of file descriptors, which passes.
func (in *inbound) retry(err error) bool {
	in.refusals.Report("any", err.Error())
	return true
}

func (in *inbound) admit(conn net.Conn) {
	switch {
	case !in.refusals.Admit(netserve.RankPeer, conn):
		in.lobby.MakeRoom()
	case in.identity == nil && len(in.slots) == cap(in.slots):
		reportViolation(in.refusals, netserve.RemoteHost(conn), in.tooMany())
		_ = conn.Close()
	default:
		in.lobby.Enter(conn)
		in.running.Go(func() { in.serve(conn) })
	}
}

func (in *inbound) tooMany() error {
	return violation(fmt.Sprintf("%d connections are open already", in.limits.inbound))
}

func (in *inbound) serve(conn net.Conn) {
	ctx, end := context.WithCancel(in.ctx)
	defer end()
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	var sender string // the best name that there is for it
	var err error
	if in.identity == nil {
		sender, err = in.servePlain(ctx, conn)
	} else {
		sender, err = in.serveTLS(ctx, conn, end)
	}
	in.lobby.Leave(conn)
	reportViolation(in.refusals, cmp.Or(sender, netserve.RemoteHost(conn)), err)
}

func (in *inbound) servePlain(ctx context.Context, conn net.Conn) (sender string, err error) {
	r := bufio.NewReaderSize(conn, bufferSize)
	from, err := in.shakeHands(conn, r)
	if err != nil {
		return string(from), err
	}
	in.lobby.Leave(conn)
	select {
	case in.slots <- struct{}{}:
		defer func() { <-in.slots }()
	default:
		return string(from), in.tooMany()
	}
	in.heardFrom(from)
	id := in.addLink(link{conn, string(from)})
	defer in.endLink(id)
	return string(from), in.receive(ctx, conn, r, &in.mailbox.messages, process.Message{From: from, Link: id})
}

func (in *inbound) shakeHands(conn net.Conn, r *bufio.Reader) (process.Address, error) {
	if err := conn.SetDeadline(time.Now().Add(in.limits.handshake)); err != nil {
		return "", err
	}
	from, err := in.self.expect(r)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "", violation("it sent no handshake in time")
	}
	if _, mismatch := errors.AsType[violation](err); err == nil || mismatch && !errors.Is(err, errNotAPeer) {
		// A failed write shows as a failed read soon enough.
		_, _ = conn.Write(in.self.answer())
	}
	return from, err
}

// receive delivers frames until the connection fails. Those that arrived
// together enter the mailbox together. While q is full nothing is read, and TCP
// passes the pressure on to the sender.
func (in *inbound) receive(ctx context.Context, conn net.Conn, r *bufio.Reader, q *quota, message process.Message) error {
	var batch []process.Event
	meter := in.meters.of(message.From)
	for {
		// A live sender closes an idle connection before this.
		if err := conn.SetReadDeadline(time.Now().Add(3 * in.limits.idle)); err != nil {
			return err
		}
		bytes := 0
		for len(batch) == 0 || len(batch) < q.limit.events && frameBuffered(r) {
			frame, err := readFrame(r)
			if err != nil {
				return err
			}
			message.Frame = frame
			batch, bytes = append(batch, message), bytes+len(frame)
		}
		meter.received.Add(uint64(bytes + headerSize*len(batch)))
		if err := in.mailbox.admit(ctx, q, bytes, batch...); err != nil {
			return err
		}
		clear(batch)
		batch, message.Frame = batch[:0], nil
	}
}

func (in *inbound) addLink(l link) process.Link {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.lastLink++
	in.links[in.lastLink] = l
	return in.lastLink
}

func (in *inbound) endLink(id process.Link) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ended = append(in.ended, id)
	if len(in.ended) > in.limits.inbound {
		delete(in.links, in.ended[0])
		in.ended = in.ended[1:]
	}
}

func (in *inbound) hangUp(hangup process.Hangup) {
	in.mu.Lock()
	l, ok := in.links[hangup.Link]
	in.mu.Unlock()
	if ok {
		in.refusals.Report(l.sender, hangup.Reason)
		_ = l.conn.Close()
	}
}

// reportViolation reports err if it is a violation, and says whether it was.
func reportViolation(r *netserve.Refusals, peer string, err error) bool {
	cause, ok := errors.AsType[violation](err)
	if ok && cause != errExpected {
		r.Report(peer, string(cause))
	}
	return ok
}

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
		if err := pki.AwaitDistrust(ctx, in.identity, identity, chain, x509.ExtKeyUsageClientAuth); err != nil {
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

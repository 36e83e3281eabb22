package averaging

import (
	"errors"
	"math/rand/v2"
)

var errReplayed = errors.New("it is not new")

// A link is a node's end of its link to one neighbour.
//
// With no session, each end sends hellos: its offer, and an echo of the other's.
// Whoever sees its own offer echoed begins the session, and its data then does
// the same for the other end.
//
// A hello that arrives during a session means that the neighbour has restarted or
// given up, or that somebody recorded it. So it is answered with a challenge, and
// the session stands until the challenge's offer is echoed.
type link struct {
	neighbour Neighbour
	in, out   route
	method    Method
	random    *rand.Rand

	session *session // nil unless the link is up
	offer   nonce    // for the next session
	heard   offers   // the neighbour's, unproven

	meter lossMeter
	// unanswered counts the rounds, up to idleRounds, for which the neighbour has
	// been audible. Every link passes through a few of them as it comes up.
	unanswered int

	// Countdowns, in rounds.
	opening    int // until a link that is not up counts as down
	audible    int // until the last hello is forgotten
	due        int // until a datagram is sent even with nothing to say
	challenges int // until another challenge may take the place of data
}

func newLink(self string, neighbour Neighbour, method Method, random *rand.Rand) *link {
	return &link{
		neighbour: neighbour, in: routeOf(neighbour.Name, self), out: routeOf(self, neighbour.Name),
		method: method, random: random, offer: nonce(random.Uint64()), opening: openingRounds,
	}
}

func (l *link) state() LinkState {
	switch {
	case l.session != nil:
		return Up
	case l.opening > 0:
		return Opening
	case l.unanswered == idleRounds:
		return OneWay
	}
	return Down
}

func (l *link) status() LinkStatus {
	return LinkStatus{Neighbour: l.neighbour, State: l.state(), Parent: l.session != nil && l.session.peer.IsParent(), Loss: l.meter.measured()}
}

func (l *link) receive(d *datagram) error {
	if d.echo == l.offer {
		l.begin(d.nonce)
	}
	switch s := l.session; {
	case s != nil && d.nonce == s.theirs && d.kind != data:
		return nil // the neighbour has yet to learn that the session has begun
	case s != nil && d.nonce == s.theirs && d.echo == s.mine:
		return s.receive(d, &l.meter)
	case d.kind == hello:
		l.heard.add(d.nonce)
		l.audible = 4 * idleRounds
		return nil
	}
	return errReplayed
}

func (l *link) begin(theirs nonce) {
	s := &session{mine: l.offer, theirs: theirs, theirLoss: lossMeter{}.feared(), owed: true}
	l.end()
	l.session, l.opening = s, 0
	s.peer = l.method.Open(s)
}

// end closes the session, if there is one, and retires the offer.
func (l *link) end() {
	if l.session != nil {
		l.session.peer.Close()
	}
	l.session, l.offer = nil, nonce(l.random.Uint64())
	l.heard, l.audible, l.unanswered = offers{}, 0, 0
}

// age lets a round pass.
func (l *link) age() {
	l.opening, l.audible = max(l.opening-1, 0), max(l.audible-1, 0)
	l.due, l.challenges = max(l.due-1, 0), max(l.challenges-1, 0)
	if l.unanswered = min(l.unanswered+1, idleRounds); l.audible == 0 {
		l.unanswered = 0
	}
	if s := l.session; s != nil {
		if s.silence++; s.silence > overdueRounds && s.silence > l.timeout() {
			l.end()
		}
	}
}

// timeout is for a link that has a session.
func (l *link) timeout() int { return timeout(l.meter.feared(), l.session.theirLoss) }

// next returns this round's datagram, if one is called for.
func (l *link) next() (d datagram, send bool) {
	switch s := l.session; {
	case s == nil && (l.heard.pending || l.opening > 0 || l.due == 0):
		d = datagram{kind: hello, nonce: l.offer, echo: l.heard.next()}
	case s != nil && l.heard.pending && l.challenges == 0:
		// Every other round at most, so that replayed hellos cannot starve the session.
		d, l.challenges = datagram{kind: challenge, nonce: l.offer, echo: l.heard.next()}, 2
	case s != nil && (s.urgent() || l.due == 0):
		d = s.next(l.meter.feared())
	default:
		return d, false
	}
	d.route, l.due = l.out, idleRounds
	return d, true
}

// offers picks which of the hellos heard on a link to echo. A recorded hello looks
// like a true one, so each distinct nonce heard since the last echo has the same
// chance, however often and in whatever order it came. Were the latest echoed, a
// replay after each true hello would keep the link shut.
type offers struct {
	chosen  nonce
	pending bool   // chosen has been heard since the last echo
	draw    uint64 // counts the echoes
}

func (o *offers) add(offer nonce) {
	if !o.pending || o.lot(offer) < o.lot(o.chosen) {
		o.chosen, o.pending = offer, true
	}
}

// lot is a hash of the offer that differs from one draw to the next.
func (o *offers) lot(offer nonce) uint64 { return rand.NewPCG(o.draw, uint64(offer)).Uint64() }

// next returns the offer to echo, which is the last one again if none has been heard since.
func (o *offers) next() nonce {
	o.pending, o.draw = false, o.draw+1
	return o.chosen
}

// A session is one unbroken spell in which the ends of a link hear each other.
type session struct {
	mine, theirs nonce
	peer         Peer

	sent, received uint64 // the numbers of the latest datagrams
	silence        int    // rounds since one was received
	owed           bool   // the neighbour is waiting for a datagram
	theirLoss      share

	outbox outbox
	inbox  inbox
}

// Post implements [Session].
func (s *session) Post(state []byte) { s.outbox.post(state) }

// Charge implements [Session].
func (s *session) Charge() uint64 { return uint64(s.mine - s.theirs) }

func (s *session) receive(d *datagram, meter *lossMeter) error {
	if d.number <= s.received {
		return errReplayed
	}
	meter.arrived(d.number - s.received - 1)
	s.received, s.silence, s.theirLoss = d.number, 0, d.loss
	s.owed = s.owed || d.ask || d.piece.count > 0
	s.outbox.acknowledge(d.receipt)
	if d.piece.count > 0 {
		if state := s.inbox.add(d.piece); state != nil {
			return s.peer.Receive(state)
		}
	}
	return nil
}

func (s *session) overdue() bool { return s.silence > overdueRounds }

func (s *session) urgent() bool { return s.owed || s.overdue() || s.outbox.busy() }

func (s *session) next(loss share) datagram {
	s.sent, s.owed = s.sent+1, false
	return datagram{
		kind: data, ask: s.overdue(), nonce: s.mine, echo: s.theirs,
		number: s.sent, loss: loss, receipt: s.inbox.receipt, piece: s.outbox.next(),
	}
}

package dataflow

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
)

const (
	// ackDelay is how long an acknowledgement waits for a frame to ride on.
	ackDelay = 10 * time.Millisecond
	// The pause between probes of a silent neighbour doubles from minProbe.
	minProbe = 50 * time.Millisecond
	maxProbe = time.Second

	frameBytes  = 32 << 10 // a frame takes no further message beyond this
	flightBytes = 4 << 20  // nor is one sent while this much is unacknowledged
)

// A link is one session with a neighbour: a numbered stream of messages each way,
// between one life of each node. When either life ends, a new link takes its place.
//
// Silence never causes data to be sent again, only an empty probe. The receiver
// tells from a frame's number that it has missed some, and then the sender goes
// back. So a link that is merely slow carries nothing twice.
type link struct {
	Peer
	ours, theirs uint64 // epochs
	up           bool   // the neighbour has shown that it knows ours
	departed     bool   // it said goodbye, and no new life has called
	severed      bool
	untraced     bool         // it is known to keep no trace
	dropAt       process.Time // if it is no longer in the wiring

	stream      fifo[message] // unacknowledged
	acked, sent uint64        // numbers of messages
	round       uint64
	flying      int // bytes sent and unacknowledged
	unconfirmed int // values in stream
	probeAt     process.Time
	probePause  time.Duration
	askedAt     process.Time // when the present silence began
	complained  bool

	received uint64
	unacked  int // bytes received since the last frame to the neighbour
	gap      uint64
	ackAt    process.Time

	flows   map[string]*flow
	owed    map[string]int // credits, by key
	repayAt process.Time
	sites   map[uint64]*site  // of this node's gears
	guests  map[uint64]*claim // of the neighbour's
	muted   bool              // some guest has a report to make
}

type message struct {
	body   []byte
	values int // that are lost if it is
}

func (n *Node) newLink(peer Peer, ours uint64) *link {
	n.linksDue = n.now
	return &link{
		Peer: peer, ours: ours, round: 1, probeAt: n.now, probePause: minProbe, askedAt: n.now,
		dropAt: process.Never, ackAt: process.Never, repayAt: process.Never,
		flows: map[string]*flow{}, owed: map[string]int{}, sites: map[uint64]*site{}, guests: map[uint64]*claim{},
	}
}

// send appends a message to a link's stream.
func (n *Node) send(l *link, body []byte, values int) {
	if !l.expectant() {
		n.expect(l)
	}
	l.stream.push(message{body, values})
	l.unconfirmed += values
	n.linksDue = n.now
}

// expectant reports whether the neighbour owes an answer.
func (l *link) expectant() bool { return l.stream.len() > 0 || !l.up && !l.departed }

// expect starts the wait for an answer afresh.
func (n *Node) expect(l *link) {
	l.probeAt, l.probePause, l.askedAt, l.complained = n.now.Add(minProbe), minProbe, n.now, false
}

func (n *Node) receive(m process.Message) {
	r := wire.NewReader(m.Frame)
	from, to, h := readHeader(r)
	if r.Failed() {
		n.out.Hangups = append(n.out.Hangups, process.Hangup{Link: m.Link, Reason: "it sent a malformed frame"})
		return
	}
	l := n.linkTo(string(from))
	if l == nil || string(to) != n.cfg.Name {
		n.noteStranger(string(from), string(to))
		return
	}
	n.linksDue = n.now
	if l = n.identify(l, h); l == nil {
		return
	}
	n.acknowledge(l, h)
	if err := n.deliver(l, h, r); err != nil {
		n.out.Hangups = append(n.out.Hangups, process.Hangup{Link: m.Link, Reason: "it sent a malformed message"})
	}
	if h.flags&flagGoodbye != 0 {
		l = n.renew(l, "has left")
		l.theirs, l.departed = h.source+1, true // so that its stragglers are stale
	}
}

// identify returns the link that a frame belongs to, or nil if it is of another
// session. Then the answer tells the sender which epochs are current.
func (n *Node) identify(l *link, h header) *link {
	if h.source >= l.theirs {
		if l.up && (h.source > l.theirs || h.target > l.ours) {
			l = n.renew(l, "has restarted")
		}
		l.theirs, l.departed = h.source, false
		if h.target > l.ours { // an earlier life had a later clock
			l.ours = h.target + 1 + n.cfg.Epoch%(1<<32)
			n.epoch = max(n.epoch, l.ours)
		}
	}
	current := h.source == l.theirs && h.target == l.ours
	if h.flags&flagProbe != 0 || !l.up && current || h.source == l.theirs && !current {
		l.ackAt = n.now
	}
	if !current {
		return nil
	}
	if !l.up {
		l.up, n.outcome = true, nil
		n.expect(l)
	}
	return l
}

// acknowledge handles what a frame says of this node's stream.
func (n *Node) acknowledge(l *link, h header) {
	if h.received > l.acked {
		n.expect(l)
	}
	for ; l.acked < h.received && l.stream.len() > 0; l.acked++ {
		m := l.stream.pop()
		if l.unconfirmed -= m.values; l.acked < l.sent {
			l.flying -= len(m.body)
		}
	}
	l.sent = max(l.sent, l.acked)
	if h.gap == l.round {
		l.sent, l.flying = l.acked, 0
		l.round++
	}
	if l.muted {
		n.unmute(l)
	}
}

// deliver handles those messages of a frame that are next in the stream.
func (n *Node) deliver(l *link, h header, r *wire.Reader) (err error) {
	if h.first > l.received {
		l.gap, l.ackAt = max(l.gap, h.round), n.now
		return nil
	}
	for number := h.first; r.Len() > 0 && err == nil; number++ {
		body := r.Bytes()
		l.ackAt = min(l.ackAt, n.now.Add(ackDelay))
		if number == l.received && !r.Failed() {
			l.received++
			l.gap, l.unacked = 0, l.unacked+len(body)
			err = n.dispatch(l, body)
		}
	}
	if l.unacked >= flightBytes/4 {
		l.ackAt = n.now
	}
	if err != nil {
		return err
	}
	return r.Finish()
}

func (n *Node) tendLinks() {
	due := process.Never
	for _, l := range n.links {
		n.tend(l)
		if due = min(due, l.ackAt, l.repayAt, l.dropAt); l.expectant() {
			due = min(due, l.probeAt)
		}
	}
	n.linksDue = due
}

// tend sends the frames that are due.
func (n *Node) tend(l *link) {
	if n.now >= l.repayAt {
		l.repayAt = process.Never
		for _, key := range slices.Sorted(maps.Keys(l.owed)) {
			n.repay(l, key)
		}
	}
	for l.up && len(l.unsent()) > 0 && l.flying < flightBytes {
		n.transmit(l, 0, l.unsent())
	}
	if l.expectant() && n.now >= l.probeAt {
		n.probe(l)
	}
	if n.now >= l.ackAt {
		n.transmit(l, 0, nil)
	}
}

func (l *link) unsent() []message { return l.stream.all()[l.sent-l.acked:] }

func (n *Node) probe(l *link) {
	n.transmit(l, flagProbe, nil)
	l.probeAt, l.probePause = n.now.Add(l.probePause), min(2*l.probePause, maxProbe)
	if !l.complained && n.now.Sub(l.askedAt) >= n.cfg.Patience {
		l.complained = true
		n.out.Log(slog.LevelWarn, "a neighbour does not answer", "neighbour", l.Name, "address", l.Addr, "values_waiting", l.unconfirmed)
	}
}

// transmit sends one frame, with as many of the messages as suit one.
func (n *Node) transmit(l *link, flags byte, messages []message) {
	count, size := 0, 0
	for ; count < len(messages) && size < frameBytes; count++ {
		size += len(messages[count].body)
	}
	h := header{n.cfg.Name, l.Name, l.ours, l.theirs, flags, l.received, l.gap, l.round, l.sent}
	frame := h.append(make([]byte, 0, len(h.from)+len(h.to)+40+size+3*count))
	for _, m := range messages[:count] {
		frame = wire.AppendBytes(frame, m.body)
	}
	if l.Addr != "" {
		n.out.Send(l.Addr, frame)
	}
	l.sent, l.flying = l.sent+uint64(count), l.flying+size
	l.gap, l.unacked, l.ackAt = 0, 0, process.Never
}

func (n *Node) sayGoodbye() {
	for _, l := range n.links {
		if n.tend(l); l.up {
			n.transmit(l, flagGoodbye, nil)
		}
	}
}

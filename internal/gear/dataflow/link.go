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
	*env
	Peer
	due *process.Time // of all the node's links

	ours, theirs uint64 // incarnations
	up           bool   // the neighbour has shown that it knows ours
	departed     bool   // it said goodbye, and no new life has called
	tornDown     bool
	untraced     bool         // it is known to keep no trace
	dropAt       process.Time // if it is no longer in the wiring

	stream       fifo[message] // unacknowledged
	acked, sent  uint64        // numbers of messages
	round        uint64
	flying       int // bytes sent and unacknowledged
	unconfirmed  int // values in stream
	probeAt      process.Time
	probeBackoff time.Duration
	askedAt      process.Time // when the present silence began
	complained   bool

	received uint64
	unacked  int // bytes received since the last frame to the neighbour
	gap      uint64
	ackAt    process.Time

	flows    map[string]*flow
	owed     map[string]int // credits, by key
	creditAt process.Time
	sites    map[uint64]*site  // of this node's gears
	guests   map[uint64]*claim // of the neighbour's
	muted    bool              // some guest has a report to make
}

type message struct {
	body   []byte
	values int // that are lost if it is
}

// send appends a message to a link's stream.
func (l *link) send(body []byte, values int) {
	if !l.awaitsAnswer() {
		l.expect()
	}
	l.stream.push(message{body, values})
	l.unconfirmed += values
	*l.due = l.now
}

// awaitsAnswer reports whether the neighbour owes an answer.
func (l *link) awaitsAnswer() bool { return l.stream.len() > 0 || !l.up && !l.departed }

// expect starts the wait for an answer afresh.
func (l *link) expect() {
	l.probeAt, l.probeBackoff, l.askedAt, l.complained = l.now.Add(minProbe), minProbe, l.now, false
}

// acknowledge handles what a frame says of this node's stream.
func (l *link) acknowledge(h header) {
	if h.received > l.acked {
		l.expect()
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
}

// deliver handles those messages of a frame that are next in the stream.
func (l *link) deliver(h header, r *wire.Reader, handle func(*link, []byte) error) (err error) {
	if h.first > l.received {
		l.gap, l.ackAt = max(l.gap, h.round), l.now
		return nil
	}
	for number := h.first; r.Len() > 0 && err == nil; number++ {
		body := r.Bytes()
		l.ackAt = min(l.ackAt, l.now.Add(ackDelay))
		if number == l.received && !r.Failed() {
			l.received++
			l.gap, l.unacked = 0, l.unacked+len(body)
			err = handle(l, body)
		}
	}
	if l.unacked >= flightBytes/4 {
		l.ackAt = l.now
	}
	if err != nil {
		return err
	}
	return r.Finish()
}

// flush sends the frames that are due.
func (l *link) flush() {
	if l.now >= l.creditAt {
		l.creditAt = process.Never
		for _, key := range slices.Sorted(maps.Keys(l.owed)) {
			l.sendCredits(key)
		}
	}
	for l.up && len(l.unsent()) > 0 && l.flying < flightBytes {
		l.transmit(0, l.unsent())
	}
	if l.awaitsAnswer() && l.now >= l.probeAt {
		l.probe()
	}
	if l.now >= l.ackAt {
		l.transmit(0, nil)
	}
}

func (l *link) unsent() []message { return l.stream.all()[l.sent-l.acked:] }

func (l *link) probe() {
	l.transmit(flagProbe, nil)
	l.probeAt, l.probeBackoff = l.now.Add(l.probeBackoff), min(2*l.probeBackoff, maxProbe)
	if !l.complained && l.now.Sub(l.askedAt) >= l.cfg.WarnAfter {
		l.complained = true
		l.out.Log(slog.LevelWarn, "a neighbour does not answer", "neighbour", l.Name, "address", l.Addr, "values_waiting", l.unconfirmed)
	}
}

// transmit sends one frame, with as many of the messages as suit one.
func (l *link) transmit(flags byte, messages []message) {
	count, size := 0, 0
	for ; count < len(messages) && size < frameBytes; count++ {
		size += len(messages[count].body)
	}
	h := header{l.cfg.Name, l.Name, l.ours, l.theirs, flags, l.received, l.gap, l.round, l.sent}
	frame := h.append(make([]byte, 0, len(h.from)+len(h.to)+40+size+3*count))
	for _, m := range messages[:count] {
		frame = wire.AppendBytes(frame, m.body)
	}
	if l.Addr != "" {
		l.out.Send(l.Addr, frame)
	}
	l.sent, l.flying = l.sent+uint64(count), l.flying+size
	l.gap, l.unacked, l.ackAt = 0, 0, process.Never
}

// A flow is the sender's account of one key on one link. Each value costs a credit,
// which the receiver returns once the value is in the queue.
type flow struct {
	spent int
	line  fifo[waiter] // empty unless the whole window is spent
}

// credit returns one credit: with others at half a window, or else with the next
// delayed acknowledgement.
func (l *link) credit(key string) {
	if l.tornDown {
		return
	}
	l.owed[key]++
	if 2*l.owed[key] >= l.cfg.Window {
		l.sendCredits(key)
	} else {
		l.creditAt = min(l.creditAt, l.now.Add(ackDelay))
		*l.due = min(*l.due, l.creditAt)
	}
}

func (l *link) sendCredits(key string) {
	l.send(wire.AppendCount(wire.AppendBytes([]byte{kindCredit}, key), l.owed[key]), 0)
	delete(l.owed, key)
}

// blocked returns the batches that wait for credit.
func (l *link) blocked() (batches []*Batch) {
	for _, key := range slices.Sorted(maps.Keys(l.flows)) {
		for _, w := range l.flows[key].line.all() {
			batches = append(batches, w.batch)
		}
	}
	return batches
}

package averaging

import (
	"errors"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/process"
)

// A recorder is a method that posts what it is told to, and notes what happens to it.
type recorder struct {
	code     byte
	state    string
	local    Local
	sessions []Session
	opened   int
	received []string
}

type recordedPeer struct {
	*recorder
	session Session
}

func (r *recorder) Code() byte { return r.code }

func (r *recorder) Open(s Session) Peer {
	r.sessions, r.opened = append(r.sessions, s), r.opened+1
	return recordedPeer{r, s}
}

func (r *recorder) Round(local Local) Estimate {
	r.local = local
	for _, s := range r.sessions {
		s.Post([]byte(r.state))
	}
	return Estimate{Nodes: len(r.sessions)}
}

func (p recordedPeer) Receive(state []byte) error {
	if string(state) == "nonsense" {
		return errors.New("nonsense")
	}
	p.received = append(p.received, string(state))
	return nil
}

func (recordedPeer) IsParent() bool { return false }

func (p recordedPeer) Close() {
	p.sessions = slices.DeleteFunc(p.sessions, func(s Session) bool { return s == p.session })
}

var testKey = []byte("sixteen bytes at least")

type station struct {
	*Node
	*recorder
	effects process.Effects
}

func (s *station) tell(event process.Event) { s.Handle(0, event, &s.effects) }

func (s *station) hear(frame []byte) { s.tell(process.Message{From: "somewhere", Frame: frame}) }

func (s *station) link() LinkStatus { return s.Status().Links[0] }

// A bench is the nodes a and b, and a tape of all that they have sent.
type bench struct {
	t     testing.TB
	a, b  *station
	boots byte
	now   process.Time
	lose  func(from *station) bool
	tape  map[process.Address][][]byte // by receiver
}

func newBench(t testing.TB, key []byte) *bench {
	b := &bench{t: t, tape: map[process.Address][][]byte{}, lose: func(*station) bool { return false }}
	b.a, b.b = b.boot("a", "b", key), b.boot("b", "a", key)
	return b
}

func (b *bench) boot(name, neighbour string, key []byte) *station {
	b.boots++
	method := &recorder{state: "from " + name}
	node, err := NewNode(Config{
		Name: name, Neighbours: []Neighbour{{neighbour, process.Address(neighbour)}}, Key: key, Seed: [32]byte{b.boots},
	}, method)
	if err != nil {
		b.t.Fatal(err)
	}
	return &station{Node: node, recorder: method}
}

func (b *bench) run(rounds int) {
	for range rounds {
		b.now = b.now.Add(DefaultInterval)
		b.a.Flush(b.now, &b.a.effects)
		b.b.Flush(b.now, &b.b.effects)
		b.carry(b.a, b.b)
		b.carry(b.b, b.a)
	}
}

func (b *bench) carry(from, to *station) {
	if len(from.effects.Sends) > 1 {
		b.t.Fatalf("%d datagrams in one round", len(from.effects.Sends))
	}
	for _, send := range from.effects.Sends {
		frame := send.Parts[0]
		if len(frame) > MaxDatagram {
			b.t.Fatalf("a datagram of %d bytes", len(frame))
		}
		if b.tape[send.To] = append(b.tape[send.To], frame); !b.lose(from) {
			to.hear(frame)
		}
	}
	from.effects.Sends = nil
}

func (b *bench) want(a, other LinkState) {
	b.t.Helper()
	if b.a.link().State != a || b.b.link().State != other {
		b.t.Fatalf("the link is %v at a and %v at b, want %v and %v", b.a.link().State, b.b.link().State, a, other)
	}
}

func wantReceived(t *testing.T, s *station, want ...string) {
	t.Helper()
	if !slices.Equal(s.received, want) {
		t.Fatalf("%s received %.50q, want %.50q", s.name, s.received, want)
	}
}

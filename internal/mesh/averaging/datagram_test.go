package averaging

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"testing"
)

// talk runs a session in which both ends change their states.
func talk(t testing.TB, key []byte) *bench {
	b := newBench(t, key)
	b.run(5)
	b.a.state, b.b.state = "news from a", "news from b"
	b.run(5)
	return b
}

func TestEveryAlteredDatagramIsDropped(t *testing.T) {
	b := talk(t, testKey)
	b.a.state = "true"
	b.lose = func(*station) bool { return true }
	b.run(1)
	frame := b.tape["b"][len(b.tape["b"])-1]
	for bit := range 8 * len(frame) {
		altered := bytes.Clone(frame)
		altered[bit/8] ^= 1 << (bit % 8)
		b.b.hear(altered)
		b.b.hear(frame[:bit/8])
	}
	if c := b.b.counters; c.Forged+c.Malformed != uint64(16*len(frame)) || len(b.b.effects.Logs) > 20 {
		t.Errorf("%+v after %d, with %d lines logged", c, 16*len(frame), len(b.b.effects.Logs))
	}
	b.b.hear(frame)
	wantReceived(t, b.b, "from a", "news from a", "true")
}

func TestMismatchedNodesNeverLink(t *testing.T) {
	for name, test := range map[string]struct {
		other   func(*bench) *station
		counter func(Counters) uint64
	}{
		"another key": {
			func(b *bench) *station { return b.boot("b", "a", []byte("some other long key")) },
			func(c Counters) uint64 { return c.Forged },
		},
		"no key": {
			func(b *bench) *station { return b.boot("b", "a", nil) },
			func(c Counters) uint64 { return c.Forged },
		},
		"another name": {
			func(b *bench) *station { return b.boot("c", "a", testKey) },
			func(c Counters) uint64 { return c.Strangers },
		},
		"another method": {
			func(b *bench) *station { b.b.codec.method++; return b.b },
			func(c Counters) uint64 { return c.Malformed },
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, testKey)
			b.b = test.other(b)
			b.run(40)
			b.want(Down, Down)
			for _, s := range []*station{b.a, b.b} {
				if c := s.counters; c.Received == 0 || test.counter(c) != c.Received || c.Malformed+c.Forged+c.Replayed+c.Strangers != c.Received {
					t.Errorf("%s counted %+v", s.name, c)
				}
			}
		})
	}
}

func TestReplaysChangeNothing(t *testing.T) {
	for name, between := range map[string]func(*bench){
		"in the same session":         func(*bench) {},
		"after the sender restarts":   func(b *bench) { b.a = b.boot("a", "b", testKey) },
		"after the receiver restarts": func(b *bench) { b.b = b.boot("b", "a", testKey) },
		"after both restart":          func(b *bench) { b.a, b.b = b.boot("a", "b", testKey), b.boot("b", "a", testKey) },
		"after a timeout": func(b *bench) {
			b.lose = func(*station) bool { return true }
			b.run(200)
			b.lose = func(*station) bool { return false }
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := talk(t, testKey)
			recording := slices.Clone(b.tape["b"])
			between(b)
			b.run(2 * idleRounds)
			opened, received := b.a.opened+b.b.opened, slices.Clone(b.b.received)
			b.a.state = "fresh"
			for range 100 {
				for _, frame := range recording {
					b.b.hear(frame)
				}
				b.run(1)
			}
			b.want(Up, Up)
			wantReceived(t, b.b, append(received, "fresh")...)
			if b.a.opened+b.b.opened != opened || b.b.counters.Replayed < 400 {
				t.Errorf("%d more sessions; %+v", b.a.opened+b.b.opened-opened, b.b.counters)
			}
		})
	}
}

// Each end hears hellos of its neighbour's former lives, before and after every true one.
func TestReplaysCannotKeepALinkShut(t *testing.T) {
	for name, restart := range map[string]func(*bench){
		"one restarts": func(b *bench) { b.a = b.boot("a", "b", testKey) },
		"both restart": func(b *bench) { b.a, b.b = b.boot("a", "b", testKey), b.boot("b", "a", testKey) },
	} {
		for _, lives := range []int{1, 4, 40} {
			t.Run(fmt.Sprintf("%s after %d lives", name, lives), func(t *testing.T) {
				b := newBench(t, testKey)
				var toA, toB [][]byte
				for range lives {
					clear(b.tape)
					b.run(5)
					toA, toB = append(toA, b.tape["a"][0]), append(toB, b.tape["b"][0])
					b.a, b.b = b.boot("a", "b", testKey), b.boot("b", "a", testKey)
				}
				b.run(10)
				restart(b)
				b.b.state = "fresh"
				for range 30 * lives {
					for i := range lives {
						b.a.hear(toA[i])
						b.b.hear(toB[i])
					}
					b.run(1)
				}
				b.want(Up, Up)
				wantReceived(t, b.a, "fresh")
			})
		}
	}
}

func TestReplaysDoNotStandInForADeadNode(t *testing.T) {
	for _, restart := range []bool{false, true} {
		b := talk(t, testKey)
		recording := slices.Clone(b.tape["b"])
		if restart {
			b.b = b.boot("b", "a", testKey)
		}
		opened, received := b.b.opened, slices.Clone(b.b.received)
		b.lose = func(*station) bool { return true }
		for round := range 200 {
			b.b.hear(recording[round%len(recording)])
			b.run(1)
		}
		wantReceived(t, b.b, received...)
		if b.b.opened != opened || len(b.b.sessions) > 0 {
			t.Errorf("restart %v: b has %d sessions, %d of them new", restart, len(b.b.sessions), b.b.opened-opened)
		}
	}
}

func TestReflectedAndRedirectedDatagramsAreDropped(t *testing.T) {
	b := talk(t, testKey)
	third := b.boot("c", "a", testKey)
	for _, s := range []*station{b.a, third} {
		for _, frame := range b.tape["b"] {
			s.hear(frame)
		}
		if got := s.counters.Strangers; got != uint64(len(b.tape["b"])) {
			t.Errorf("%s dropped %d of %d", s.name, got, len(b.tape["b"]))
		}
	}
}

func TestAStateThatTheMethodRefusesIsCounted(t *testing.T) {
	b := talk(t, nil)
	b.a.state = "nonsense"
	b.run(5)
	if b.b.counters.Malformed != 1 {
		t.Errorf("%+v", b.b.counters)
	}
}

func TestTheLargestDatagramFits(t *testing.T) {
	const most = math.MaxUint64
	d := datagram{kind: data, number: most, receipt: receipt{most, most}, piece: piece{most, 63, 64, make([]byte, pieceSize)}}
	c := newCodec(0, testKey)
	if got, err := c.decode(c.encode(&d)); err != nil || !reflect.DeepEqual(got, d) {
		t.Errorf("a datagram of %d bytes: %v", len(c.encode(&d)), err)
	}
}

// The seeds belong to the very session that the fuzzer's datagrams arrive in.
func FuzzDatagram(f *testing.F) {
	for _, frame := range talk(f, nil).tape["b"] {
		f.Add(frame, frame)
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		b := newBench(t, nil)
		b.run(2)
		for _, frame := range [][]byte{first, second} {
			if d, err := b.b.codec.decode(frame); err == nil && !bytes.Equal(b.b.codec.encode(&d), frame) {
				t.Fatalf("%x is not canonical", frame)
			}
			b.b.hear(frame)
			b.run(1)
		}
	})
}

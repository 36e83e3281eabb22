package host

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

func TestFramesArriveWholeAndInOrder(t *testing.T) { testFramesArrive(t, startNode(t), startNode(t)) }

func testFramesArrive(t *testing.T, a, b *node) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	sizes := []int{0, 1, bufferSize - headerSize, bufferSize, bufferSize + 1, process.MaxFrame}
	for range 300 {
		sizes = append(sizes, random.IntN(1<<random.IntN(18)))
	}
	var frames [][]byte
	for _, size := range sizes {
		frame := make([]byte, size)
		_, _ = source.Read(frame)
		frames = append(frames, frame)
		cut := random.IntN(size + 1)
		a.do(func(out *process.Effects) { out.Send(b.address, frame[:cut], frame[cut:]) })
	}
	for i, want := range frames {
		if got := receive(t, b.outputs).(process.Message); got.From != a.address || !bytes.Equal(got.Frame, want) {
			t.Fatalf("frame %d: got %d bytes from %s, want %d from %s", i, len(got.Frame), got.From, len(want), a.address)
		}
	}
}

func awaitDetached(n *node, address process.Address) {
	eventually(n.t, "the connection and its queue are gone", func() bool {
		_, connected, unsent := n.peerState(address)
		return !connected && unsent == 0
	})
}

func TestRestartedPeerGetsTheFirstNewFrameAndNoStaleOne(t *testing.T) {
	a, b := startNode(t), startNode(t)
	a.send(b.address, "before")
	b.expect("before")
	b.stop()
	awaitDetached(a, b.address)
	b = startNodeAt(t, b.address)
	a.send(b.address, "first")
	b.expect("first")

	b.stop()
	awaitDetached(a, b.address)
	a.send(b.address, "stale")
	awaitDetached(a, b.address)
	b = startNodeAt(t, b.address)
	a.send(b.address, "fresh")
	b.expect("fresh")
}

func TestBeingDialledEndsThePause(t *testing.T) {
	a, b := startNode(t), startNode(t)
	a.send(b.address, "ping")
	b.expect("ping")
	b.send(a.address, "pong")
	a.expect("pong")
	a.outbound.mu.Lock()
	p := a.outbound.peers[b.address]
	a.outbound.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		p.pause(time.Hour, p.alive)
		close(ended)
	}()
	receive(t, ended)
}

func TestSlowPeerLosesWholeFramesAndDelaysNobody(t *testing.T) {
	testSlowPeer(t, func(*Config, *limits) {}, func(listener *net.TCPListener) *bufio.Reader {
		_, r := accept(t, listener)
		return r
	})
}

// The peer reads nothing until the socket and the queue are both full, which
// takes the loop through a partial write.
func testSlowPeer(t *testing.T, sender option, accept func(*net.TCPListener) *bufio.Reader) {
	const queueBytes, frameSize, frames = 256 << 10, 50_001, 1000
	a := startNode(t, sender, func(_ *Config, lim *limits) { lim.queueBytes = queueBytes })
	listener := listenAt(t, "127.0.0.1:0")
	slow := addressOf(listener)
	a.send(slow, "hello")
	r := accept(listener)
	_, err := readFrame(r)
	must(t, err)
	for i := range frames {
		a.send(slow, fmt.Sprintf("%-*.4d", frameSize, i))
		if _, _, unsent := a.peerState(slow); unsent > queueBytes {
			t.Fatalf("%d bytes are queued", unsent)
		}
	}
	received := make(chan int)
	go func() { received <- countAscending(t, r, frameSize) }()
	eventually(t, "the queue drains", func() bool { _, _, unsent := a.peerState(slow); return unsent == 0 })
	a.stop()
	if count := receive(t, received); count == 0 || count == frames {
		t.Fatalf("%d of %d frames arrived", count, frames)
	}
}

func sendUrgently(n *node, to process.Address, frame string) {
	n.do(func(out *process.Effects) {
		out.Sends = append(out.Sends, process.Send{To: to, Parts: [][]byte{[]byte(frame)}, Urgent: true})
	})
}

func TestUrgentFrameOvertakesABacklog(t *testing.T) {
	a, listener := startNode(t), listenAt(t, "127.0.0.1:0")
	a.do(func(out *process.Effects) { out.Send(addressOf(listener), make([]byte, process.MaxFrame)) })
	accept(t, listener) // and read nothing
	sendUrgently(a, addressOf(listener), "heartbeat")
	_, r := accept(t, listener)
	if frame, err := readFrame(r); string(frame) != "heartbeat" {
		t.Fatalf("got %.20q, %v", frame, err)
	}
}

func TestUrgentFramesKeepTheOtherConnectionOpen(t *testing.T) {
	a, b := startNode(t), startNode(t)
	a.send(b.address, "data")
	first := receive(t, b.outputs).(process.Message).Link
	a.outbound.mu.Lock()
	p := a.outbound.peers[b.address]
	a.outbound.mu.Unlock()
	for range 3 {
		eventually(t, "the queue drains", func() bool { return !p.waiting() })
		if a.outbound.retire(p) { // as its idle timer would
			t.Fatal("the connection was given up")
		}
		for _, want := range []bool{true, false} {
			sendUrgently(a, b.address, "heartbeat")
			if got := receive(t, b.outputs).(process.Message).Link == first; got != want {
				t.Fatalf("it took the ordinary connection: %v, want %v", got, want)
			}
		}
	}
}

func countAscending(t *testing.T, r *bufio.Reader, size int) (count int) {
	var last []byte
	for {
		if _, err := r.Peek(1); err != nil {
			return count
		}
		frame, err := readFrame(r)
		if err != nil || len(frame) != size || bytes.Compare(frame, last) <= 0 {
			t.Errorf("after %.4s came %.4s, of %d bytes: %v", last, frame, len(frame), err)
			return count
		}
		last, count = frame, count+1
	}
}

func TestStalledConnectionIsDropped(t *testing.T) {
	a := startNode(t, func(_ *Config, lim *limits) { lim.stall = 50 * time.Millisecond })
	listener := listenAt(t, "127.0.0.1:0")
	large := make([]byte, process.MaxFrame)
	a.do(func(out *process.Effects) {
		for range 3 {
			out.Send(addressOf(listener), large)
		}
	})
	accept(t, listener)
	awaitDetached(a, addressOf(listener))
}

func TestStopDoesNotWaitForASilentPeer(t *testing.T) {
	a := startNode(t, func(_ *Config, lim *limits) { lim.handshake, lim.linger = time.Hour, time.Millisecond })
	a.send(addressOf(listenAt(t, "127.0.0.1:0")), "anyone?")
	dial(t, a.address)
	a.stop()
	if log := a.log.String(); log != "" {
		t.Fatalf("stopping logged %s", log)
	}
}

func TestPeersAreBoundedAndIdleOnesForgotten(t *testing.T) {
	a := startNode(t, func(_ *Config, lim *limits) { lim.peers, lim.idle = 1, 20*time.Millisecond })
	b, c := startNode(t), startNode(t)
	a.do(func(out *process.Effects) {
		out.Send(b.address, []byte("fits"))
		out.Send(c.address, []byte("one too many"))
	})
	b.expect("fits")
	a.log.expectOneLine(t, "sends to 1 addresses already")
	eventually(t, "the peer is forgotten", func() bool { known, _, _ := a.peerState(b.address); return !known })
	eventually(t, "its connection is closed", func() bool { return len(b.inbound.slots) == 0 })
	a.send(c.address, "fits now")
	c.expect("fits now")
}

func TestInboundConnectionsAreBounded(t *testing.T) {
	n := startNode(t, func(_ *Config, lim *limits) { lim.inbound = 1 })
	first := dial(t, n.address, testHandshake.encode(), frameOf("first"))
	n.expect("first")
	expectClosed(t, dial(t, n.address))
	n.log.expectOneLine(t, "connections are open already")
	must(t, first.Close())
	eventually(t, "there is room", func() bool { return len(n.inbound.slots) == 0 })
	dial(t, n.address, testHandshake.encode(), frameOf("second"))
	n.expect("second")
}

func TestSilentStrangersKeepNoPlainPeerOut(t *testing.T) {
	n := startNode(t, func(_ *Config, lim *limits) { lim.inbound, lim.handshake = 2, 2*waitTimeout })
	for range 3 {
		dial(t, n.address)
	}
	dial(t, n.address, testHandshake.encode(), frameOf("a member"))
	n.expect("a member")
}

func TestBadSenderLosesItsConnectionAndGetsOneLine(t *testing.T) {
	hello := testHandshake.encode()
	damaged := frameOf("payload")
	damaged[len(damaged)-1] ^= 1
	for cause, parts := range map[string][][]byte{
		"does not speak":        {[]byte("hi\n")},
		"format version 2":      {[]byte(magic), {0, 2}},
		`protocol \"other/1\"`:  {handshake{protocol: "other/1", address: "\x1b[2J\n"}.encode()},
		"handshake is too long": {[]byte(magic), {0, formatVersion, 0xff, 0xff}},
		"no handshake in time":  {[]byte(magic)},
		"over the size limit":   {hello, binary.BigEndian.AppendUint32(nil, process.MaxFrame+1), make([]byte, 4)},
		"with a wrong checksum": {hello, damaged},
		"wrong checksum":        {hello, make([]byte, 64)},
		"of another cluster":    {hello, frameOf("unwelcome")},
	} {
		t.Run(cause, func(t *testing.T) {
			n := startNode(t, func(_ *Config, lim *limits) {
				if cause == "no handshake in time" {
					lim.handshake = 10 * time.Millisecond
				}
			})
			for range 3 {
				expectClosed(t, dial(t, n.address, parts...))
			}
			n.log.expectOneLine(t, cause)
			if strings.Contains(n.log.String(), "\x1b") || cause != "of another cluster" && len(n.outputs) > 0 {
				t.Fatalf("the sender's bytes got through: %d outputs, and the log %q", len(n.outputs), n.log)
			}
		})
	}
}

func TestHangupIsLoggedThoughTheSenderHasLeft(t *testing.T) {
	n := startNode(t)
	release := n.block()
	conn := dial(t, n.address, testHandshake.encode(), frameOf("unwelcome"))
	must(t, conn.(*net.TCPConn).CloseWrite())
	expectClosed(t, conn)
	release()
	n.expect("unwelcome")
	n.log.expectOneLine(t, "of another cluster")
}

func TestBothEndsLogAMismatchOnce(t *testing.T) {
	a, b := startNode(t), startNode(t, func(cfg *Config, _ *limits) { cfg.Protocol = "other/1" })
	for range 3 {
		a.send(b.address, "ping")
		b.send(a.address, "ping")
		awaitDetached(a, b.address)
		awaitDetached(b, a.address)
	}
	a.log.expectOneLine(t, `it runs protocol \"other/1\"`)
	b.log.expectOneLine(t, `it runs protocol \"toy/1\"`)
}

func TestRejectedDialerBacksOff(t *testing.T) {
	a := startNode(t)
	listener := listenAt(t, "127.0.0.1:0")
	const rejections = 6
	began := time.Now()
	for range rejections + 1 {
		a.send(addressOf(listener), "let me in")
		conn, r := accept(t, listener)
		_, err := readFrame(r)
		must(t, err)
		must(t, conn.Close())
		awaitDetached(a, addressOf(listener))
		a.outbound.heardFrom(addressOf(listener))
	}
	// A lower bound, which a slow machine only makes easier to meet.
	if took, least := time.Since(began), (1<<rejections-1)*minPause; took < least {
		t.Fatalf("%d rejections took %v, want at least %v", rejections, took, least)
	}
}

func TestHeaderAloneAllocatesLittle(t *testing.T) {
	header := append(binary.BigEndian.AppendUint32(nil, process.MaxFrame), 0, 0, 0, 0)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readFrame(bufio.NewReader(bytes.NewReader(header)))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 4*bufferSize {
		t.Fatalf("allocated %d bytes, with error %v", allocated, err)
	}
}

// FuzzConnection checks that whatever is accepted is exactly what a node sends.
func FuzzConnection(f *testing.F) {
	f.Add(bytes.Join([][]byte{testHandshake.encode(), frameOf("one"), frameOf("")}, nil))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		r := bufio.NewReader(bytes.NewReader(input))
		from, err := testHandshake.expect(r)
		if err != nil {
			return
		}
		accepted := handshake{protocol: testProtocol, address: from}.encode()
		for frame, err := readFrame(r); err == nil; frame, err = readFrame(r) {
			accepted = append(accepted, frameOf(string(frame))...)
		}
		if !bytes.HasPrefix(input, accepted) {
			t.Fatalf("read %q as %q", input, accepted)
		}
	})
}

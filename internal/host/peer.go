package host

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
)

// A peer is a queue of frames for one address. The loop fills it (this file),
// and a goroutine of its own dials and drains it (dialer.go).
type peer struct {
	out     *outbound
	table   peerTable // that it is in
	address process.Address
	meter   *meter
	work    chan struct{}  // signals that the queue has something
	alive   chan struct{}  // signals that the address has dialled us
	staged  []process.Send // the loop's: this batch's frames

	mu     sync.Mutex
	linked bool            // there is a connection
	socket syscall.RawConn // nil unless that has one which the loop may write to
	sealer *sealer         // nil without TLS; the loop's while unsent is zero
	speaks version.Number  // the greatest of the other end of the connection
	early  []process.Send  // wait for a connection, which tells whether they can be read
	rest   []byte          // of a write that the loop began, as it goes on the wire
	queue  net.Buffers
	unsent int // bytes in early, rest or the queue, or being written
	used   bool
}

// send passes on frames without ever waiting. When nothing is ahead of them and
// they are small, which is the usual case, it writes them to the socket itself:
// waking another goroutine to do it would cost as much again as the write.
func (p *peer) send(frames []process.Send) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used = true
	frames = p.readable(frames)
	size := 0
	for _, f := range frames {
		size += headerSize + sizeOf(f.Parts)
	}
	if p.socket != nil && p.unsent == 0 && size <= bufferSize {
		p.writeNow(frames)
	} else {
		p.enqueue(frames)
	}
	if len(p.rest) > 0 || len(p.queue) > 0 || len(p.early) > 0 {
		notify(p.work)
	}
}

// readable drops the frames that the other end is known not to speak.
func (p *peer) readable(frames []process.Send) []process.Send {
	if !p.linked {
		return frames
	}
	if v := p.out.self.versions; p.speaks < v.lowest() {
		p.out.refusals.Report(string(p.address), v.tooOld(p.speaks).Error())
	}
	return slices.DeleteFunc(frames, func(f process.Send) bool { return f.Needs > p.speaks })
}

func (p *peer) writeNow(frames []process.Send) {
	if len(frames) == 0 {
		return
	}
	b := p.out.scratch[:0]
	for _, f := range frames {
		b = appendHeader(b, f.Parts)
		for _, part := range f.Parts {
			b = append(b, part...)
		}
	}
	p.out.scratch = b
	b, err := p.sealer.seal(b)
	if err != nil {
		p.enqueue(frames) // for the peer's goroutine to meet the error again
		return
	}
	p.meter.sent.Add(uint64(len(p.out.scratch)))
	if rest := b[tryWrite(p.socket, b):]; len(rest) > 0 {
		p.rest = bytes.Clone(rest)
		p.unsent += len(rest)
	}
}

// enqueue drops the frames for which there is no room.
func (p *peer) enqueue(frames []process.Send) {
	for _, f := range frames {
		size := headerSize + sizeOf(f.Parts)
		if p.unsent+size > p.out.limits.queueBytes {
			p.meter.failures.Add(1)
			continue
		}
		if p.unsent += size; !p.linked {
			p.early = append(p.early, f)
		} else {
			p.queue = append(append(p.queue, appendHeader(nil, f.Parts)), f.Parts...)
		}
	}
}

// take empties the queue. Its bytes count as unsent until they are passed to
// sent, which keeps the loop off the socket in the meantime.
func (p *peer) take() (rest []byte, queue net.Buffers) {
	p.mu.Lock()
	defer p.mu.Unlock()
	rest, queue = p.rest, p.queue
	p.rest, p.queue = nil, nil
	return rest, queue
}

func (p *peer) sent(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unsent -= size
}

func (p *peer) waiting() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unsent > 0
}

// quiet reports whether p has a connection that it may soon close as unused.
func (p *peer) quiet() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.linked && !p.used && p.unsent == 0
}

func (p *peer) attach(socket syscall.RawConn, s *sealer, speaks version.Number) {
	p.mu.Lock()
	defer p.mu.Unlock()
	early := p.early
	p.linked, p.socket, p.sealer, p.speaks, p.early, p.unsent = true, socket, s, speaks, nil, 0
	p.enqueue(p.readable(early))
}

// detach forgets the connection and the queue with it. The queue may begin in
// the middle of a frame, and by the time that the peer is back it will be stale.
func (p *peer) detach() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unsent > 0 {
		p.meter.failures.Add(uint64(max(len(p.early), 1)))
	}
	p.linked, p.socket, p.sealer, p.early, p.rest, p.queue, p.unsent = false, nil, nil, nil, nil, nil, 0
}

package meshhost

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"go.bug.st/serial"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/mesh/averaging/lock"
)

type lines struct {
	listener  net.Listener
	shelfLife time.Duration
}

// Lines is the network of the lock protocol: a TCP connection for each frame, and
// a serial line to each neighbour whose address names one. A frame is dropped if
// it cannot leave within shelfLife. The listener is nil for a node that has only
// serial lines. A message's From is a line's address, or a connection's source.
func Lines(listener net.Listener, shelfLife time.Duration) Network {
	return &lines{listener: listener, shelfLife: shelfLife}
}

func (n *lines) listen(r *Runner) {
	if n.listener != nil {
		accept(r, n.listener)
	}
}

func (n *lines) close() {
	if n.listener != nil {
		_ = n.listener.Close()
	}
}

func (n *lines) serve(ctx context.Context, r *Runner, l *link) {
	if l.Device != "" {
		serveSerial(ctx, r, l, n.shelfLife)
		return
	}
	r.drain(ctx, l, n.shelfLife, func(frame []byte, deadline time.Time) bool {
		return l.report(ctx, sendOverTCP(ctx, string(l.address), frame, deadline))
	})
}

// sendOverTCP gives a frame a connection of its own. Only the dial is tried again:
// a frame that was written may have arrived, and must not arrive twice.
func sendOverTCP(ctx context.Context, address string, frame []byte, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := dial(ctx, address, time.Until(deadline)/(2*sendAttempts))
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	if _, err := conn.Write(frame); err != nil {
		return err
	}
	// Some shields deliver nothing until the connection closes. Waiting for the
	// other end to close as well keeps the next frame from overtaking this one, but
	// must leave that frame time to be sent.
	_ = conn.SetReadDeadline(time.Now().Add(time.Until(deadline) / 2))
	_ = conn.(*net.TCPConn).CloseWrite()
	_, _ = io.CopyN(io.Discard, conn, maxConnectionBytes)
	return nil
}

func dial(ctx context.Context, address string, between time.Duration) (net.Conn, error) {
	for attempt := 1; ; attempt++ {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil || attempt == sendAttempts || !netserve.Pause(ctx, between) {
			return conn, err
		}
	}
}

// accept reads connections until the listener is closed. A neighbour's lasts a moment,
// so each stays in the lobby to its end, and idle strangers cannot shut neighbours out.
func accept(r *Runner, listener net.Listener) {
	open := netserve.Lobby{Limit: maxInbound}
	var reading sync.WaitGroup
	defer reading.Wait()
	defer open.Clear()
	_ = netserve.Accept(context.Background(), listener, func(conn net.Conn) { // it fails only by closing
		open.Enter(conn)
		reading.Go(func() {
			readConnection(r, conn)
			open.Leave(conn)
			_ = conn.Close()
		})
	}, netserve.Always)
}

// readConnection delivers a connection's frame as soon as it is whole, and gives
// up on one that stays short.
func readConnection(r *Runner, conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now().Add(readTimeout))
	from := process.Address(conn.RemoteAddr().String())
	frames := 0
	_ = scanFrames(io.LimitReader(conn, maxConnectionBytes), func(frame []byte) {
		frames++
		r.deliver(from, frame)
	}, func() {})
	if frames == 0 {
		r.garbled.Add(1)
	}
}

// serveSerial keeps a neighbour's device open, whenever it is there to be opened.
func serveSerial(ctx context.Context, r *Runner, l *link, shelfLife time.Duration) {
	for wait := time.Duration(0); netserve.Pause(ctx, wait); wait = doubled(wait) {
		port, err := serial.Open(l.Device, &serial.Mode{BaudRate: l.Baud})
		if l.report(ctx, err) {
			opened := time.Now()
			l.report(ctx, converse(ctx, r, l, port, shelfLife))
			if time.Since(opened) > maxPause {
				wait = 0
			}
		}
	}
}

// converse reads and writes until the port fails or ctx ends, and closes the port.
// The goroutine that writes is the one that closes, since the library would let a
// write reach a descriptor that has been closed and given out again.
func converse(ctx context.Context, r *Runner, l *link, port serial.Port, shelfLife time.Duration) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var reading sync.WaitGroup
	reading.Go(func() {
		err := scanFrames(port, func(frame []byte) { r.deliver(l.address, frame) }, func() { r.garbled.Add(1) })
		fail(err)
	})
	r.drain(ctx, l, shelfLife, func(frame []byte, _ time.Time) bool {
		_, err := port.Write(frame)
		if err != nil {
			fail(err)
		}
		return err == nil
	})
	_ = port.Close()
	reading.Wait()
	return context.Cause(ctx)
}

// scanFrames passes on each lock frame of a stream, and calls noise once for each
// stretch of other bytes, line ends aside. It returns the error that ends the stream.
func scanFrames(stream io.Reader, found func(frame []byte), noise func()) error {
	var splitter lock.Splitter
	reader := bufio.NewReaderSize(stream, maxConnectionBytes)
	for noisy := false; ; {
		c, err := reader.ReadByte()
		if err != nil {
			return err
		}
		splitter.Skipped = 0
		for _, frame := range splitter.Feed([]byte{c}) {
			noisy = false
			found(frame)
		}
		onlyLineEnd := splitter.Skipped == 1 && (c == '\r' || c == '\n')
		if splitter.Skipped > 0 && !onlyLineEnd && !noisy {
			noisy = true
			noise()
		}
	}
}

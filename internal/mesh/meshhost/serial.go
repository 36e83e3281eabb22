package meshhost

import (
	"context"
	"sync"
	"time"

	"go.bug.st/serial"

	"github.com/synod/synod/internal/host/netserve"
)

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

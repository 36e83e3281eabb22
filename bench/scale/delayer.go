package scale

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/synod/synod/bench/internal/load"
)

// Each direction of a connection holds at most so many reads of so many bytes. Then the sender waits.
const (
	delayedReads = 1024
	delayedBytes = 64 << 10
)

// A delayer is proxies that make each byte late, in either direction. Bytes do not wait
// for each other, so it adds distance and takes no bandwidth.
type delayer struct {
	ctx     context.Context
	cancel  func()
	delay   time.Duration
	running sync.WaitGroup
}

func newDelayer(ctx context.Context, delay time.Duration) *delayer {
	ctx, cancel := context.WithCancel(ctx)
	return &delayer{ctx: ctx, cancel: cancel, delay: delay}
}

// relay passes the connections to one address on to another.
func (d *delayer) relay(from, to string) error {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		return err
	}
	context.AfterFunc(d.ctx, func() { _ = listener.Close() }) // fails only if it is closed already
	d.running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			d.running.Go(func() { bridge(d.ctx, near, to, d.delay) })
		}
	})
	return nil
}

func (d *delayer) stop() {
	d.cancel()
	d.running.Wait()
}

// bridge ends both directions when either ends. Errors are for the two ends to notice.
func bridge(ctx context.Context, near net.Conn, to string, delay time.Duration) {
	far, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		_ = near.Close()
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var copying sync.WaitGroup
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		queue := make(chan delayed, delayedReads)
		copying.Go(func() { receive(ctx, ends[0], queue, delay) })
		copying.Go(func() {
			deliver(ctx, queue, ends[1])
			cancel()
		})
	}
	<-ctx.Done()
	_, _ = near.Close(), far.Close()
	copying.Wait()
}

type delayed struct {
	bytes []byte
	due   time.Time
}

func receive(ctx context.Context, from io.Reader, queue chan<- delayed, delay time.Duration) {
	defer close(queue)
	buffer := make([]byte, delayedBytes)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		select {
		case queue <- delayed{bytes.Clone(buffer[:n]), time.Now().Add(delay)}:
		case <-ctx.Done():
			return
		}
	}
}

func deliver(ctx context.Context, queue <-chan delayed, to io.Writer) {
	for d := range queue {
		if load.Sleep(ctx, time.Until(d.due)) != nil {
			return
		}
		if _, err := to.Write(d.bytes); err != nil {
			return
		}
	}
}

package meshhost

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host"
)

// A Network carries frames. [Datagrams] and [Lines] are the two kinds.
type Network interface {
	// listen delivers what arrives, until close.
	listen(r *Runner)
	// serve sends what is queued on l, until ctx ends.
	serve(ctx context.Context, r *Runner, l *link)
	close()
}

// Config says what to run, and on what.
type Config struct {
	Process process.Process
	// Network is closed when the Runner stops.
	Network Network
	// Neighbours are the addresses that the process may send to at first.
	Neighbours []process.Address
	// Logger may be nil.
	Logger *slog.Logger
	// Output is called for each of the process's outputs. It runs on the loop, so
	// it must not wait, nor call the Runner. It may be nil.
	Output func(any)
}

// Counters say what a Runner's network has done.
type Counters struct {
	Sent     uint64 // frames handed to the operating system
	Unsent   uint64 // frames dropped, as their link was down or behind
	Received uint64 // frames handed to the process
	Garbled  uint64 // short or malformed frames on TCP and serial lines
}

// A Runner runs one process. Its methods may be called from any goroutine.
type Runner struct {
	cfg     Config
	loop    *host.Runner
	started chan struct{} // closed once loop is set
	done    chan struct{}

	stepping sync.Mutex                // held during each call of the process
	links    map[process.Address]*link // the loop's alone
	serving  sync.WaitGroup

	sent, unsent, received, garbled atomic.Uint64
}

// Start runs cfg.Process until it halts or Stop is called.
func Start(cfg Config) *Runner {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	r := &Runner{cfg: cfg, started: make(chan struct{}), done: make(chan struct{})}
	r.relink(cfg.Neighbours)
	r.loop = host.Start(host.Config{Process: diverted{r}, Logger: cfg.Logger, Output: cfg.Output})
	close(r.started)
	go r.run()
	return r
}

func (r *Runner) run() {
	var listening sync.WaitGroup
	listening.Go(func() { r.cfg.Network.listen(r) })
	<-r.loop.Done()
	r.relink(nil)
	r.cfg.Network.close()
	listening.Wait()
	r.awaitLinks()
	close(r.done)
}

// Submit hands the process an event, waiting for room in the mailbox if need be. It
// returns [host.ErrStopped] once the Runner is stopping.
func (r *Runner) Submit(event process.Event) error {
	return r.loop.Submit(context.Background(), event)
}

// Rewire changes the addresses that the process may send to, and in the same step
// hands it the event that tells it so.
func (r *Runner) Rewire(neighbours []process.Address, event process.Event) error {
	return r.Submit(rewiring{neighbours, event})
}

type rewiring struct {
	neighbours []process.Address
	event      process.Event
}

// Inspect runs fn, which may read the process but not change it, at a moment when
// the process is at rest. That works after a stop too.
func (r *Runner) Inspect(fn func()) {
	r.stepping.Lock()
	defer r.stepping.Unlock()
	fn()
}

// Counters returns the counts so far.
func (r *Runner) Counters() Counters {
	return Counters{Sent: r.sent.Load(), Unsent: r.unsent.Load(), Received: r.received.Load(), Garbled: r.garbled.Load()}
}

// Stop asks the Runner to stop, and returns without waiting for Done. To the
// neighbours it is all one with a crash.
func (r *Runner) Stop() { r.loop.Stop() }

// Done is closed once the Runner has stopped and its sockets are closed.
func (r *Runner) Done() <-chan struct{} { return r.done }

// deliver hands the process a frame, which the caller must not touch again.
func (r *Runner) deliver(from process.Address, frame []byte) {
	<-r.started
	if r.Submit(arrival{From: from, Frame: frame}) == nil {
		r.received.Add(1)
	}
}

// An arrival is a message that counts against the mailbox's bound on bytes.
type arrival process.Message

func (a arrival) Size() int { return len(a.Frame) }

// diverted is the process as the loop sees it: one that never sends, because its
// frames have already gone to the links.
type diverted struct{ *Runner }

func (d diverted) Handle(now process.Time, event process.Event, out *process.Effects) {
	d.stepping.Lock()
	defer d.stepping.Unlock()
	switch e := event.(type) {
	case arrival:
		event = process.Message(e)
	case rewiring:
		d.relink(e.neighbours)
		event = e.event
	}
	d.cfg.Process.Handle(now, event, out)
}

func (d diverted) Flush(now process.Time, out *process.Effects) process.Time {
	d.stepping.Lock()
	defer d.stepping.Unlock()
	wake := d.cfg.Process.Flush(now, out)
	for _, send := range out.Sends {
		d.enqueue(send)
	}
	clear(out.Sends)
	out.Sends = out.Sends[:0]
	return wake
}

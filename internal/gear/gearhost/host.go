package gearhost

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/host"
)

// ErrClosed is the error of a call on a node that is closing or closed.
var ErrClosed = errors.New("the node is closed")

// Config says what to run. Only TLS and Confined are optional.
type Config struct {
	// Node has to give Workers.
	Node dataflow.Config
	Wire dataflow.Wire
	// Listener is closed with the host.
	Listener net.Listener
	Address  string
	TLS      func() *pki.Identity
	// Confined keeps the node from dialling beyond loopback, whatever address it is told.
	Confined bool
	Logger   *slog.Logger
	// Work runs a gear, on a worker.
	Work func(*dataflow.Run)
	// Observe is given each Failure and Traced. It must not call the host.
	Observe func(any)
}

// A Host runs one node. Its methods may be called from any goroutine.
type Host struct {
	cfg     Config
	runs    chan *dataflow.Run // never full, as the node hands out one for each worker
	closing context.Context
	refuse  context.CancelFunc // ends closing
	port    *port

	mu       sync.Mutex
	node     *dataflow.Node
	runner   *host.Runner
	out      process.Effects
	timer    *host.Timer
	watchers []*watcher
	spare    *caller // of the last put, kept for its memory
	closed   bool
}

// Start runs a node until it is closed.
func Start(cfg Config) *Host {
	h := &Host{cfg: cfg, node: dataflow.New(cfg.Node), runs: make(chan *dataflow.Run, cfg.Node.Workers)}
	h.closing, h.refuse = context.WithCancel(context.Background())
	h.mu.Lock()
	defer h.mu.Unlock()
	h.port = openPort(cfg.Listener, h.answer)
	h.runner = host.Start(host.Config{
		Process: &inbox{host: h}, Listeners: []net.Listener{h.port}, Address: process.Address(cfg.Address),
		Protocol: dataflow.Protocol, TLS: cfg.TLS, Confined: cfg.Confined, Logger: cfg.Logger,
	})
	h.timer = host.NewTimer(func() { h.Handle() })
	for range cfg.Node.Workers {
		go h.work(nil)
	}
	h.turn(nil, cfg.Wire)
	return h
}

// Handle gives the node events that have no answer.
func (h *Host) Handle(events ...process.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn(nil, events...)
}

// Look calls f between two turns.
func (h *Host) Look(f func(*dataflow.Node)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f(h.node)
}

// Closing ends when Close is called.
func (h *Host) Closing() context.Context { return h.closing }

// turn is one round of the process. If it starts gears and own is not nil, the first
// of them is left there for the caller to run.
func (h *Host) turn(own **dataflow.Run, events ...process.Event) (hangups []process.Hangup) {
	if h.closed {
		return nil
	}
	now := h.timer.Now()
	for _, event := range events {
		h.node.Handle(now, event, &h.out)
	}
	h.timer.Set(now, h.node.Flush(now, &h.out))
	h.runner.Send(h.out.Sends)
	for _, line := range h.out.Logs {
		h.cfg.Logger.Log(context.Background(), line.Level, line.Message, line.Attrs...)
	}
	for _, output := range h.out.Outputs {
		h.deliver(output, own)
	}
	hangups = append(hangups, h.out.Hangups...)
	h.out.Reset()
	h.wakeWatchers()
	return hangups
}

func (h *Host) deliver(output any, own **dataflow.Run) {
	switch o := output.(type) {
	case *dataflow.Run:
		if own != nil && *own == nil {
			*own = o
		} else {
			h.runs <- o
		}
	case *dataflow.Batch:
		o.Caller.(*caller).finish()
	case *dataflow.SnapshotRequest: // its caller is a watcher
	default:
		h.cfg.Observe(o)
	}
}

// inbox is the process that package host runs. It passes on each turn's frames.
type inbox struct {
	host   *Host
	frames []process.Event
}

func (in *inbox) Handle(_ process.Time, event process.Event, _ *process.Effects) {
	in.frames = append(in.frames, event)
}

func (in *inbox) Flush(_ process.Time, out *process.Effects) process.Time {
	in.host.mu.Lock()
	defer in.host.mu.Unlock()
	out.Hangups = append(out.Hangups, in.host.turn(nil, in.frames...)...)
	clear(in.frames)
	in.frames = in.frames[:0]
	return process.Never
}

var errGoexit = errors.New("it ended its goroutine, as t.Fatal does")

// work runs gears until the host closes, beginning with run unless that is nil. If a
// gear panics or ends the goroutine, a new worker takes this one's place.
func (h *Host) work(run *dataflow.Run) {
	inGear := false
	defer func() {
		if !inGear {
			return
		}
		run.Err = errGoexit
		if cause := recover(); cause != nil {
			run.Err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		go h.work(h.returned(run))
	}()
	for {
		if run == nil {
			if run = <-h.runs; run == nil {
				return
			}
		}
		inGear = true
		h.cfg.Work(run)
		inGear = false
		run = h.returned(run)
	}
}

func (h *Host) returned(run *dataflow.Run) (next *dataflow.Run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn(&next, run)
	return next
}

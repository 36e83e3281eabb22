package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/host/netserve"
)

// ErrStopped is what Submit returns once the Runner is stopping.
var ErrStopped = errors.New("the process has stopped")

// Config says what to run, and with what.
type Config struct {
	Process process.Process
	// Disk is what jobs are given. The Runner does not close it.
	Disk process.Disk
	// Listeners accept peers. The Runner closes them.
	Listeners []net.Listener
	// Dial, if set, opens every connection to a peer. See [foreignConn] for what is asked of those.
	Dial Dial
	// Address is where peers are told that this node listens.
	Address process.Address
	// Protocol names what the frames mean, such as "gear/1". Peers must match.
	Protocol string
	// Speaks, unless zero, is the greatest version of a Protocol that has several, and
	// whose name then has none. The process says which of them a peer must speak.
	Speaks version.Number
	// Expected, if set, is told of each peer that is refused for its protocol, and whether
	// this node dialled it. If it returns true, nothing is logged. It runs on any goroutine.
	Expected func(protocol string, dialled bool) bool
	// TLS gives the identity for each new connection. If nil, they are plain.
	TLS func() *pki.Identity
	// Confined keeps the node from dialling beyond loopback. See [Exposure].
	Confined bool
	// ReportGone has the process given [process.Gone] events.
	ReportGone bool
	// Logger may be nil.
	Logger *slog.Logger
	// Output is called for each of the process's outputs, in order. It runs on
	// the loop, so it must not wait, nor call Submit. It may be nil.
	Output func(any)
}

// Sized is implemented by a submitted event that should count against the
// mailbox's bound on bytes as well as its bound on events.
type Sized interface{ Size() int }

// A Runner runs one process. Its methods may be called from any goroutine.
type Runner struct {
	cfg      Config
	mailbox  *mailbox
	lanes    *lanes
	inbound  *inbound
	outbound *outbound
	timer    *Timer

	halted, done chan struct{}
	err          error // written before halted is closed
}

// Start runs cfg.Process until it halts or Stop is called.
func Start(cfg Config) *Runner { return start(cfg, defaultLimits()) }

func start(cfg Config, lim limits) *Runner {
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.Output == nil {
		cfg.Output = func(any) {}
	}
	self := handshake{protocol: cfg.Protocol, address: cfg.Address, expected: cfg.Expected, versions: newVersions(cfg.Protocol, cfg.Speaks)}
	refusals := netserve.NewRefusals(cfg.Logger, "peer")
	r := &Runner{cfg: cfg, mailbox: newMailbox(lim), halted: make(chan struct{}), done: make(chan struct{})}
	r.lanes = startLanes(cfg, r.mailbox)
	r.outbound = newOutbound(self, cfg.TLS, lim, refusals)
	if r.outbound.dial = dialOf(cfg); cfg.Confined {
		r.outbound.dial = confined(r.outbound.dial)
	}
	if !endpoint.IsSocket(string(cfg.Address)) {
		r.outbound.dial = withoutSockets(r.outbound.dial)
	}
	if cfg.ReportGone {
		r.outbound.gone = r.mailbox.post
	}
	r.inbound = startInbound(cfg.Listeners, r.mailbox, r.outbound)
	r.timer = NewTimer(r.mailbox.ring)
	go r.run()
	return r
}

// Submit hands the process an event, waiting for room if need be. An error,
// ctx's or ErrStopped, means that the process will never see the event. Nil
// means that it will, unless it stops first.
func (r *Runner) Submit(ctx context.Context, event process.Event) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	bytes := 0
	if sized, ok := event.(Sized); ok {
		bytes = sized.Size()
	}
	return r.mailbox.admit(ctx, &r.mailbox.callers, bytes, event)
}

// Send passes on frames as the loop does, but from the caller's goroutine, which
// saves waking the loop. It never waits, and must not be called once Stop has been.
func (r *Runner) Send(sends []process.Send) { r.outbound.send(sends) }

// Inspect runs fn while no job of [process.LaneState] is running, and no other
// fn. If ctx ends while a job is in the way, it returns ctx's error instead.
func (r *Runner) Inspect(ctx context.Context, fn func()) error {
	return r.lanes.inspect(ctx, &r.lanes.inspecting, fn)
}

// InspectShared is Inspect, except that the functions given to it may run beside each other.
func (r *Runner) InspectShared(ctx context.Context, fn func()) error {
	return r.lanes.inspect(ctx, r.lanes.inspecting.RLocker(), fn)
}

// Stop asks the Runner to stop, and returns without waiting for Done. Queued
// frames get a moment to leave, queued events and jobs are dropped, and the disk
// operations of running jobs fail. To the process it is all one with a crash.
func (r *Runner) Stop() { r.mailbox.close() }

// Halted is closed once the process has given its last output, and the listeners
// are closed. A job may still be running, and may never end.
func (r *Runner) Halted() <-chan struct{} { return r.halted }

// Done is closed once every goroutine has ended, so that the disk is free.
func (r *Runner) Done() <-chan struct{} { return r.done }

// Err returns the reason that the process gave for halting. It is nil until
// Halted is closed, and after Stop.
func (r *Runner) Err() error {
	select {
	case <-r.halted:
		return r.err
	default:
		return nil
	}
}

func (r *Runner) run() {
	r.err = r.loop()
	r.timer.Stop()
	r.mailbox.close()
	r.lanes.stop()
	r.outbound.close()
	r.inbound.close()
	close(r.halted)
	r.lanes.wait()
	close(r.done)
}

func (r *Runner) loop() error {
	var (
		batch []process.Event // empty at first: Flush is the first call
		out   process.Effects
	)
	for open := true; open; batch, open = r.mailbox.take(batch) {
		now := r.timer.Now()
		for _, event := range batch {
			r.cfg.Process.Handle(now, event, &out)
		}
		wake := r.cfg.Process.Flush(now, &out)
		r.carryOut(&out)
		if out.Halt != nil {
			return out.Halt
		}
		out.Reset()
		r.timer.Set(now, wake)
	}
	return nil
}

func (r *Runner) carryOut(out *process.Effects) {
	// Jobs go first, so that the disk works while the frames are being written.
	for _, job := range out.Jobs {
		r.lanes.add(job)
	}
	r.outbound.self.versions.raise(out.Least)
	r.outbound.send(out.Sends)
	for _, hangup := range out.Hangups {
		r.inbound.hangUp(hangup)
	}
	for _, line := range out.Logs {
		r.cfg.Logger.Log(context.Background(), line.Level, line.Message, line.Attrs...)
	}
	for _, value := range out.Outputs {
		r.cfg.Output(value)
	}
}

// Claim takes what a node needs to itself: its directory and, unless it has been
// given listeners, its address.
func Claim(path, address string, given []net.Listener) (*Dir, []net.Listener, error) {
	dir, err := OpenDir(path)
	if err != nil || len(given) > 0 {
		return dir, given, err
	}
	l, err := Listen(address, false)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("cannot listen for peers: %w", err), dir.Close())
	}
	return dir, []net.Listener{l}, nil
}

// CloseAll closes the listeners of a node that failed to start, which may be nil.
func CloseAll(listeners []net.Listener) {
	for _, l := range listeners {
		if l != nil {
			_ = l.Close() // the failure to start is the one to report
		}
	}
}

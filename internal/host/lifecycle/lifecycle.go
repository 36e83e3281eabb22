// Package lifecycle runs the members of a store or the nodes of a ledger as a program does:
// until a signal or a failure, and then to an orderly stop. It also has what such a program
// does for itself, which a library must not: it paces the collector, throttles its log and
// talks to systemd.
//
//rules:class free
package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/synod/synod"
)

// How long a service that is stopping waits.
const (
	drainTimeout    = 2 * time.Second // for the requests in flight to finish
	transferTimeout = 3 * time.Second // for another member to take the lead
)

// A Node is a [synod.Node], or a ledger's.
type Node interface {
	Ready(context.Context) error
	Done() <-chan struct{}
	Err() error
	Shutdown(context.Context) error
}

// A Service is a running node, and the server that its clients talk to.
type Service struct {
	Title string // for errors, such as `member "n1"`
	Node  Node
	// Drain turns new requests away, and lets those in flight finish.
	Drain func(context.Context)
	// Stop transfers leadership, if that can be done in time, and ends the node.
	Stop func(context.Context) error
	// Leads, unless nil, reports whether Stop would have leadership to transfer.
	Leads func() bool

	serving sync.WaitGroup
}

func (s *Service) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s stopped: %w", s.Title, err)
}

// A Group is the services of one program. The failure of any ends them all.
type Group struct {
	// Ctx ends at a signal or a failure.
	Ctx    context.Context
	cancel context.CancelCauseFunc
	// Ready waits until every service is, and reports false if Ctx ends first. It waits only once.
	Ready  func() bool
	onStop []func()

	mu       sync.Mutex
	services []*Service
}

// failureError tells a service's failure apart from a signal, as the cause of a group's end.
type failureError struct{ error }

// Run calls start, waits for a signal or a failure, and stops the services that start added.
// It returns nil after a signal.
func Run(signalled context.Context, start func(*Group) error) error {
	g := &Group{}
	g.Ctx, g.cancel = context.WithCancelCause(signalled)
	defer g.cancel(nil)
	g.Ready = sync.OnceValue(func() bool {
		return !slices.ContainsFunc(g.running(), func(s *Service) bool { return s.Node.Ready(g.Ctx) != nil })
	})
	tuneHeap(g.Ctx)
	err := start(g)
	if err == nil {
		<-g.Ctx.Done()
		failure, _ := errors.AsType[failureError](context.Cause(g.Ctx))
		err = failure.error
	}
	for _, prepare := range slices.Backward(g.onStop) {
		prepare()
	}
	return cmp.Or(err, stop(g.running()...))
}

// ErrMoreFounders ends a group whose member is not yet ready, and has to start again with a longer list.
var ErrMoreFounders = errors.New("more founders have been discovered")

// Rejoining calls run, and again for as long as it ends by giving up a second cluster, or with [ErrMoreFounders].
func Rejoining(signalled context.Context, logger *slog.Logger, run func() error) error {
	for {
		switch err := run(); {
		case !startsAgain(err) || signalled.Err() != nil:
			return err
		case errors.Is(err, ErrMoreFounders):
			logger.Info("starting again", "cause", err)
		default:
			logger.Error("starting again", "cause", err)
		}
	}
}

func startsAgain(cause error) bool {
	return errors.Is(cause, synod.ErrSecondCluster) || errors.Is(cause, ErrMoreFounders)
}

// Fail ends the group, unless it has ended.
func (g *Group) Fail(err error) { g.cancel(failureError{err}) }

// OnStop has prepare called before the services stop, the latest first. It is for Run's start to call.
func (g *Group) OnStop(prepare func()) { g.onStop = append(g.onStop, prepare) }

// Add takes over a service whose node has started.
func (g *Group) Add(s *Service) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.services = append(g.services, s)
	s.serving.Go(func() {
		<-s.Node.Done()
		if err := s.failure(s.Node.Err()); err != nil {
			g.Fail(err)
		}
	})
}

// Serve answers on each listener until s drains.
func (g *Group) Serve(s *Service, listeners []net.Listener, answer func(net.Listener) error) {
	for _, listener := range listeners {
		s.serving.Go(func() {
			if err := answer(listener); err != nil {
				g.Fail(fmt.Errorf("%s stopped serving on %s: %w", s.Title, listener.Addr(), err))
			}
		})
	}
}

// Halt stops one service without a leadership transfer, so that the others have to elect.
func (g *Group) Halt(s *Service) error {
	g.mu.Lock()
	g.services = slices.DeleteFunc(g.services, func(other *Service) bool { return other == s })
	g.mu.Unlock()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Node.Shutdown(ended) // Stop reports the same, once the directory is free
	return stop(s)
}

// NotifySystemd keeps systemd informed, if it has asked to be. It returns as Ready does.
func (g *Group) NotifySystemd(logger *slog.Logger) {
	notify := func(state string) {
		if _, err := daemon.SdNotify(false, state); err != nil {
			logger.Warn("cannot notify systemd", "cause", err)
		}
	}
	g.OnStop(func() {
		// systemd would kill a program that said so, and then ran on.
		if failure, _ := errors.AsType[failureError](context.Cause(g.Ctx)); !startsAgain(failure.error) {
			notify(daemon.SdNotifyStopping)
		}
	})
	// Whoever starts the members one by one must not be kept waiting for a quorum.
	notify(daemon.SdNotifyReady + "\nSTATUS=Waiting for the other members")
	if g.Ready() {
		notify("STATUS=Serving")
	}
}

func (g *Group) running() []*Service {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.services)
}

// stop keeps every node up until all have drained, as the last requests need a quorum.
// A leader goes last, or it would transfer leadership to a member that is leaving.
func stop(services ...*Service) error {
	together := func(timeout time.Duration, step func(context.Context, int, *Service)) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		var all sync.WaitGroup
		for i, s := range services {
			all.Go(func() { step(ctx, i, s) })
		}
		all.Wait()
	}
	leads, errs := make([]bool, len(services)), make([]error, len(services))
	together(drainTimeout, func(ctx context.Context, _ int, s *Service) { s.Drain(ctx) })
	for i, s := range services {
		leads[i] = s.Leads != nil && s.Leads()
	}
	for _, leaders := range []bool{false, true} {
		together(transferTimeout, func(ctx context.Context, i int, s *Service) {
			if leads[i] == leaders {
				errs[i] = s.failure(s.Stop(ctx))
				s.serving.Wait()
			}
		})
	}
	return cmp.Or(errs...)
}

package gearhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/gear/dataflow"
)

// A caller is whoever waits for a batch. Most are done within their own turn, and
// need no channel.
type caller struct {
	batch dataflow.Batch
	puts  [1]dataflow.Put
	done  bool
	wake  chan struct{}
}

func (c *caller) finish() {
	if c.done = true; c.wake != nil {
		close(c.wake)
	}
}

// Put makes a put from outside the gears, waiting for room, or else returns an error.
func (h *Host) Put(ctx context.Context, p dataflow.Put) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.spare
	if h.spare = nil; c == nil {
		c = new(caller)
	}
	c.puts[0], c.batch.Puts = p, c.puts[:]
	err := h.apply(ctx, c)
	if c.done { // so the node has let go of it
		*c, h.spare = caller{}, c
	}
	return err
}

// Setup sets up a gear from outside the gears.
func (h *Host) Setup(ctx context.Context, g *dataflow.Gear) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.apply(ctx, &caller{batch: dataflow.Batch{Setups: []*dataflow.Gear{g}}})
}

// apply is called under the mutex, and gives that up while it waits.
func (h *Host) apply(ctx context.Context, c *caller) error {
	b := &c.batch
	b.Caller = c
	if err := h.interruption(ctx); err != nil {
		return err
	}
	if h.turn(nil, b); c.done {
		return b.Err
	}
	c.wake = make(chan struct{})
	h.mu.Unlock()
	select {
	case <-c.wake:
	case <-ctx.Done():
	case <-h.closing.Done():
	}
	h.mu.Lock()
	if h.turn(nil, dataflow.Withdraw{Batch: b}); !c.done || errors.Is(b.Err, dataflow.ErrWithdrawn) {
		return h.interruption(ctx)
	}
	return b.Err
}

func (h *Host) interruption(ctx context.Context) error {
	if h.closing.Err() != nil {
		return ErrClosed
	}
	return ctx.Err()
}

// A watcher waits for a condition, which is tried after each turn.
type watcher struct {
	holds func(*dataflow.Node) bool
	wake  chan struct{}
}

func (h *Host) wakeWatchers() {
	h.watchers = slices.DeleteFunc(h.watchers, func(w *watcher) bool {
		holds := w.holds(h.node)
		if holds {
			close(w.wake)
		}
		return holds
	})
}

// Await returns nil once a condition has held between two turns.
func (h *Host) Await(ctx context.Context, holds func(*dataflow.Node) bool) error {
	if !h.await(ctx, h.closing.Done(), holds) {
		return h.interruption(ctx)
	}
	return nil
}

func (h *Host) await(ctx context.Context, stop <-chan struct{}, holds func(*dataflow.Node) bool) bool {
	w := &watcher{holds, make(chan struct{})}
	h.mu.Lock()
	h.watchers = append(h.watchers, w)
	h.wakeWatchers()
	h.mu.Unlock()
	select {
	case <-w.wake:
	case <-ctx.Done():
	case <-stop:
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.Index(h.watchers, w)
	if i >= 0 {
		h.watchers = slices.Delete(h.watchers, i, i+1)
	}
	return i < 0
}

// Snapshot takes one, which may be aborted.
func (h *Host) Snapshot(ctx context.Context, timeout time.Duration, values bool) (*dataflow.Snapshot, error) {
	request := &dataflow.SnapshotRequest{Timeout: timeout, Values: values}
	h.Handle(request)
	if err := h.Await(ctx, func(*dataflow.Node) bool { return request.Snapshot != nil }); err != nil {
		return nil, err
	}
	return request.Snapshot, nil
}

// The pause between the snapshots of Outcome doubles from the first to the last.
const (
	firstBackoff   = time.Millisecond
	lastBackoff    = 500 * time.Millisecond
	outcomeTimeout = 5 * time.Second
)

// Outcome takes snapshots until one has a stable verdict, or another node's has. If
// it gives up, it also returns the last that it took, if any.
func (h *Host) Outcome(ctx context.Context) (outcome *dataflow.Outcome, last *dataflow.Snapshot, err error) {
	known := func(n *dataflow.Node) bool {
		outcome = n.Outcome()
		return outcome != nil
	}
	began, logged := time.Now(), ""
	warnAfter := cmp.Or(h.cfg.Node.WarnAfter, dataflow.DefaultWarnAfter)
	for pause := firstBackoff; ; pause = min(2*pause, lastBackoff) {
		pausing, cancel := context.WithTimeout(ctx, pause)
		err := h.Await(pausing, known)
		cancel()
		if err == nil {
			return outcome, nil, nil
		}
		request, taken := &dataflow.SnapshotRequest{Timeout: outcomeTimeout, Announce: true}, last
		h.Handle(request)
		err = h.Await(ctx, func(n *dataflow.Node) bool {
			taken = request.Snapshot
			return known(n) || taken != nil
		})
		if err != nil || outcome != nil {
			return outcome, last, err
		}
		if last = taken; last.Aborted != "" && last.Aborted != logged && time.Since(began) >= warnAfter {
			logged = last.Aborted
			h.cfg.Logger.Warn("cannot tell whether the network has ended", "cause", logged)
		}
	}
}

// Close lets the gears that have their inputs run, and the neighbours confirm what
// was sent to them, until ctx ends. It says what was left undone.
func (h *Host) Close(ctx context.Context) (err error) {
	h.refuse()
	h.Handle(dataflow.Leave{})
	h.await(ctx, nil, func(n *dataflow.Node) bool { return !n.Working() && n.Drained() })

	h.mu.Lock()
	if values := h.node.Undelivered(); values > 0 {
		err = fmt.Errorf("%s closed before its neighbours had confirmed %d of its puts", h.cfg.Node.Name, values)
	} else if h.node.Working() {
		err = fmt.Errorf("%s closed before all its gears had returned", h.cfg.Node.Name)
	}
	if values := h.node.Leftovers(); values > 0 && h.node.Outcome() == nil { // an outcome tells of them
		h.cfg.Logger.Warn("the node closes before the network has ended, and drops its values; call Wait first", "values", values)
	}
	h.turn(nil, dataflow.Goodbye{})
	h.closed = true
	h.timer.Stop()
	close(h.runs)
	h.mu.Unlock()

	h.runner.Stop()
	<-h.runner.Done()
	h.port.running.Wait()
	return err
}

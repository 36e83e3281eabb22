package synod

import (
	"context"
	"errors"
	"sync"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/host"
)

// call hands a request to the replica and waits for its answer.
func (n *Node) call(ctx context.Context, request replica.Request) error {
	w := n.waiters.take(ctx)
	defer n.waiters.giveBack(w)
	request.Common().Caller = w

	if err := n.runner.Submit(ctx, request); errors.Is(err, host.ErrStopped) {
		return request.Abandoned(n.stopped())
	} else if err != nil {
		return request.Abandoned(err)
	}
	heard := w.wait()
	if heard == contextEnded {
		// Only the replica knows whether the request has left this member.
		// If it has halted, the waiter is told so.
		_ = n.runner.Submit(context.WithoutCancel(ctx), replica.Cancel{Request: request, Cause: ctx.Err()})
		heard = <-w.news
	}
	if heard == replicaHalted {
		return request.Abandoned(n.stopped())
	}
	return request.Common().Err
}

// A caller is told that its request has been answered. That is on the replica's loop, so it must not wait.
type caller interface{ hear(replica.Request) }

// news is what ends a call's wait.
type news uint8

const (
	replicaHalted news = iota // what a closed channel gives
	answered
	contextEnded
)

// A waiter is where one call waits.
type waiter struct {
	news chan news       // has room for answered and contextEnded, each of which comes once
	done <-chan struct{} // the context's, unless the waiters watch that
	told bool            // the waiters will send contextEnded; guarded by their lock
}

func (w *waiter) hear(replica.Request) { w.news <- answered }

func (w *waiter) wait() news {
	if w.done == nil {
		return <-w.news
	}
	select {
	case heard := <-w.news:
		return heard
	case <-w.done:
		return contextEnded
	}
}

// waiters lends out waiters, and keeps as many as there have been calls at once.
//
// Calls that select on the same channel contend for its lock, and with thousands that
// costs more than consensus. So no call selects on the replica's halt, nor on a context
// that it shares with the call before it. The waiters watch both for all.
type waiters struct {
	mu        sync.Mutex
	all, free []*waiter
	halted    bool

	last, watched <-chan struct{} // of contexts
	unwatch       func() bool
	watchedFor    int // how many waiters are to be told
}

// take must be followed by a look at ctx.Err: an end before now is not told.
func (s *waiters) take(ctx context.Context) (w *waiter) {
	done := ctx.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.free) - 1; last >= 0 {
		w, s.free = s.free[last], s.free[:last]
	} else {
		w = &waiter{news: make(chan news, 2)}
		s.all = append(s.all, w)
	}
	if done != nil && done == s.last && done != s.watched && s.watchedFor == 0 && !s.halted {
		s.stopWatching()
		s.watched, s.unwatch = done, context.AfterFunc(ctx, func() { s.tellOfEnd(done) })
	}
	s.last, w.done = done, done
	if done != nil && done == s.watched {
		w.done, w.told = nil, true
		s.watchedFor++
	}
	return w
}

func (s *waiters) giveBack(w *waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.excuse(w)
	if len(w.news) > 0 {
		<-w.news // the context ended as the call did
	}
	s.free = append(s.free, w)
}

func (s *waiters) excuse(w *waiter) {
	if w.told {
		w.told = false
		s.watchedFor--
	}
}

func (s *waiters) tellOfEnd(done <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if done != s.watched || s.watchedFor == 0 {
		return
	}
	for _, w := range s.all {
		if w.told {
			s.excuse(w)
			w.news <- contextEnded
		}
	}
}

func (s *waiters) stopWatching() {
	if s.watched != nil {
		s.unwatch()
		s.watched = nil
	}
}

// halt is for when nothing more can be submitted or answered. A call that takes
// its waiter later therefore never waits on it.
func (s *waiters) halt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopWatching()
	s.halted = true
	for _, w := range s.all {
		close(w.news)
	}
}

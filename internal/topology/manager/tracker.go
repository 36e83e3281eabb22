package manager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/synod/synod/internal/topology/wiring"
)

// A tracker is the assignments, and what the manager hears of the nodes that hold them.
type tracker struct {
	logger *slog.Logger

	mu    sync.Mutex
	store *store
	nodes map[string]*contact // the tokens that are present
}

type contact struct {
	session *session // nil while the node is not connected
	missed  int      // heartbeats since it was heard
}

// A session is one connection of a node that has joined.
type session struct {
	handshake
	wake chan struct{} // there may be something to send
	end  context.CancelCauseFunc
}

var (
	errReplaced = errors.New("another node has joined with this one's token, and has taken its place")
	errInDoubt  = errors.New("but a node is out of touch and may soon lapse")
)

func newTracker(store *store, logger *slog.Logger) *tracker {
	t := &tracker{logger: logger, store: store, nodes: map[string]*contact{}}
	for _, token := range store.present() {
		t.nodes[token] = new(contact)
	}
	return t
}

func (s *session) notify() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (t *tracker) apply(ctx context.Context, command []byte) error {
	if err := t.store.apply(ctx, command); err != nil {
		return err
	}
	for _, c := range t.nodes {
		if c.session != nil {
			c.session.notify()
		}
	}
	return nil
}

func (t *tracker) join(ctx context.Context, s *session) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.apply(ctx, wiring.Join(s.Token, s.Addr, s.Name)); errors.Is(err, wiring.ErrTaken) && t.inDoubt() {
		return fmt.Errorf("%w, %w", err, errInDoubt)
	} else if err != nil {
		return err
	}
	old, message := t.nodes[s.Token], "a node is back"
	switch {
	case old == nil:
		message = "a node has joined"
	case old.session == nil:
	case old.session.Instance == s.Instance:
		old.session.end(nil)
	default:
		old.session.end(errReplaced)
	}
	t.nodes[s.Token] = &contact{session: s}
	v, _ := t.store.view(s.Token)
	t.logger.Info(message, "name", v.Name, "address", s.Addr, "present", len(t.nodes), "started", v.Started)
	return nil
}

func (t *tracker) leave(ctx context.Context, h handshake) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.nodes[h.Token]; c != nil && c.session != nil && c.session.Instance != h.Instance {
		return nil // the place is its successor's
	}
	return t.release(ctx, h.Token, wiring.Leave(h.Token), slog.LevelInfo, "a node has left")
}

func (t *tracker) release(ctx context.Context, token string, command []byte, level slog.Level, message string) error {
	v, held := t.store.view(token)
	if !held {
		return nil
	}
	if err := t.apply(ctx, command); err != nil {
		return err
	}
	if c := t.nodes[token]; c != nil && c.session != nil {
		c.session.end(nil) // if the node lives, it joins again
	}
	delete(t.nodes, token)
	t.logger.Log(ctx, level, message, "name", v.Name, "present", len(t.nodes))
	return nil
}

// heartbeat lets the nodes lapse that have been silent for too long.
func (t *tracker) heartbeat(ctx context.Context) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for token, c := range t.nodes {
		if c.missed++; c.missed > silentHeartbeats {
			// This fails only if the server is stopping, which has its own report.
			_ = t.release(ctx, token, wiring.Lapse(token), slog.LevelWarn, "a node has fallen silent")
		}
	}
}

func (t *tracker) heard(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.nodes[s.Token]; c != nil {
		c.missed = 0
	}
}

func (t *tracker) disconnected(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.nodes[s.Token]; c != nil && c.session == s {
		c.session = nil
	}
}

// inDoubt reports whether some place is held by a node that may be gone.
func (t *tracker) inDoubt() bool {
	for _, c := range t.nodes {
		if c.session == nil {
			return true
		}
	}
	return false
}

func (t *tracker) view(token string) (wiring.View, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.store.view(token)
}

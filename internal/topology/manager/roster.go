package manager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/synod/synod/internal/topology/wiring"
)

// A roster is the assignments, and what the manager hears of the nodes that hold them.
type roster struct {
	logger *slog.Logger

	mu       sync.Mutex
	register *register
	nodes    map[string]*contact // the tokens that are present
}

type contact struct {
	session *session // nil while the node is not connected
	missed  int      // beats since it was heard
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

func newRoster(register *register, logger *slog.Logger) *roster {
	r := &roster{logger: logger, register: register, nodes: map[string]*contact{}}
	for _, token := range register.present() {
		r.nodes[token] = new(contact)
	}
	return r
}

func (s *session) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (r *roster) apply(ctx context.Context, command []byte) error {
	if err := r.register.apply(ctx, command); err != nil {
		return err
	}
	for _, c := range r.nodes {
		if c.session != nil {
			c.session.nudge()
		}
	}
	return nil
}

func (r *roster) join(ctx context.Context, s *session) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.apply(ctx, wiring.Join(s.Token, s.Addr, s.Name)); errors.Is(err, wiring.ErrTaken) && r.inDoubt() {
		return fmt.Errorf("%w, %w", err, errInDoubt)
	} else if err != nil {
		return err
	}
	old, message := r.nodes[s.Token], "a node is back"
	switch {
	case old == nil:
		message = "a node has joined"
	case old.session == nil:
	case old.session.Instance == s.Instance:
		old.session.end(nil)
	default:
		old.session.end(errReplaced)
	}
	r.nodes[s.Token] = &contact{session: s}
	v, _ := r.register.view(s.Token)
	r.logger.Info(message, "name", v.Name, "address", s.Addr, "present", len(r.nodes), "started", v.Started)
	return nil
}

func (r *roster) leave(ctx context.Context, g handshake) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.nodes[g.Token]; c != nil && c.session != nil && c.session.Instance != g.Instance {
		return nil // the place is its successor's
	}
	return r.release(ctx, g.Token, wiring.Leave(g.Token), slog.LevelInfo, "a node has left")
}

func (r *roster) release(ctx context.Context, token string, command []byte, level slog.Level, message string) error {
	v, held := r.register.view(token)
	if !held {
		return nil
	}
	if err := r.apply(ctx, command); err != nil {
		return err
	}
	if c := r.nodes[token]; c != nil && c.session != nil {
		c.session.end(nil) // if the node lives, it joins again
	}
	delete(r.nodes, token)
	r.logger.Log(ctx, level, message, "name", v.Name, "present", len(r.nodes))
	return nil
}

// beat lets the nodes lapse that have been silent for too long.
func (r *roster) beat(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for token, c := range r.nodes {
		if c.missed++; c.missed > silentBeats {
			// This fails only if the server is stopping, which has its own report.
			_ = r.release(ctx, token, wiring.Lapse(token), slog.LevelWarn, "a node has fallen silent")
		}
	}
}

func (r *roster) heard(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.nodes[s.Token]; c != nil {
		c.missed = 0
	}
}

func (r *roster) disconnected(s *session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.nodes[s.Token]; c != nil && c.session == s {
		c.session = nil
	}
}

// inDoubt reports whether some place is held by a node that may be gone.
func (r *roster) inDoubt() bool {
	for _, c := range r.nodes {
		if c.session == nil {
			return true
		}
	}
	return false
}

func (r *roster) view(token string) (wiring.View, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.register.view(token)
}

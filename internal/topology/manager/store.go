package manager

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/topology/wiring"
)

const (
	memberName = "topology-manager"
	// closeTimeout is how long the last write to the disk may take.
	closeTimeout = 10 * time.Second
)

// A store holds the assignments. Its user makes one call at a time.
type store struct {
	machine wiring.Machine
	node    *synod.Node // nil if they are in memory only
}

func openStore(ctx context.Context, dir string, plan wiring.Plan) (_ *store, err error) {
	s := new(store)
	if dir != "" {
		// The member is alone for good, and so needs no port.
		noPeers := netserve.NewHandoff(context.Background(), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		s.node, err = synod.Start(synod.Config{
			Name: memberName, Dir: dir, Peers: []synod.Peer{{Name: memberName, Addr: "127.0.0.1:0"}},
			Listeners:       []net.Listener{noPeers},
			ElectionTimeout: 100 * time.Millisecond, SnapshotAfter: 1 << 20,
			HoldVersion: true, // it needs nothing of later ones, so any release can open its state
		}, &s.machine)
		if err != nil {
			return nil, fmt.Errorf("cannot keep the assignments in %q: %w", dir, err)
		}
	}
	if err := s.apply(ctx, wiring.Adopt(plan)); err != nil {
		_ = s.close() // the first error is the one to report
		return nil, err
	}
	return s, nil
}

// errUnrecorded marks a failure that is the manager's, and no refusal.
var errUnrecorded = errors.New("cannot record an assignment")

func (s *store) apply(ctx context.Context, command []byte) error {
	if s.node == nil {
		return wiring.Outcome(s.machine.Apply(synod.Command{Data: command}))
	}
	result, err := s.node.Propose(ctx, command)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnrecorded, err)
	}
	return wiring.Outcome(result)
}

func (s *store) read(fn func()) {
	if s.node == nil {
		fn()
	} else {
		s.node.ReadLocal(fn)
	}
}

func (s *store) view(token string) (v wiring.View, ok bool) {
	s.read(func() { v, ok = s.machine.View(token) })
	return v, ok
}

func (s *store) present() (tokens []string) {
	s.read(func() { tokens = s.machine.Present() })
	return tokens
}

// failed is closed if the disk fails.
func (s *store) failed() <-chan struct{} {
	if s.node == nil {
		return nil
	}
	return s.node.Done()
}

func (s *store) close() error {
	if s.node == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return s.node.Shutdown(ctx)
}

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

// A register holds the assignments. Its user makes one call at a time.
type register struct {
	machine wiring.Machine
	node    *synod.Node // nil if they are in memory only
}

func openRegister(ctx context.Context, dir string, plan wiring.Plan) (_ *register, err error) {
	r := new(register)
	if dir != "" {
		// The member is alone for good, and so needs no port.
		noPeers := netserve.NewHandoff(context.Background(), &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		r.node, err = synod.Start(synod.Config{
			Name: memberName, Dir: dir, Peers: []synod.Peer{{Name: memberName, Addr: "127.0.0.1:0"}},
			Listeners:       []net.Listener{noPeers},
			ElectionTimeout: 100 * time.Millisecond, SnapshotAfter: 1 << 20,
			HoldVersion: true, // it needs nothing of later ones, so any release can open its state
		}, &r.machine)
		if err != nil {
			return nil, fmt.Errorf("cannot keep the assignments in %q: %w", dir, err)
		}
	}
	if err := r.apply(ctx, wiring.Adopt(plan)); err != nil {
		_ = r.close() // the first error is the one to report
		return nil, err
	}
	return r, nil
}

// errUnrecorded marks a failure that is the manager's, and no refusal.
var errUnrecorded = errors.New("cannot record an assignment")

func (r *register) apply(ctx context.Context, command []byte) error {
	if r.node == nil {
		return wiring.Outcome(r.machine.Apply(synod.Command{Data: command}))
	}
	result, err := r.node.Propose(ctx, command)
	if err != nil {
		return fmt.Errorf("%w: %w", errUnrecorded, err)
	}
	return wiring.Outcome(result)
}

func (r *register) read(fn func()) {
	if r.node == nil {
		fn()
	} else {
		r.node.ReadLocal(fn)
	}
}

func (r *register) view(token string) (v wiring.View, ok bool) {
	r.read(func() { v, ok = r.machine.View(token) })
	return v, ok
}

func (r *register) present() (tokens []string) {
	r.read(func() { tokens = r.machine.Present() })
	return tokens
}

// failed is closed if the disk fails.
func (r *register) failed() <-chan struct{} {
	if r.node == nil {
		return nil
	}
	return r.node.Done()
}

func (r *register) close() error {
	if r.node == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return r.node.Shutdown(ctx)
}

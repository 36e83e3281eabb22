package gearsim

import (
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/clock/logical"
	"github.com/synod/synod/internal/gear/dataflow"
	"github.com/synod/synod/internal/sim"
)

// A node is the program around one dataflow.Node, across its lives.
type node struct {
	*run
	name    string
	machine *sim.Node
	core    *dataflow.Node
	clock   logical.Vector
	sealed  bool
	// ambushed says that a crash lies in wait.
	ambushed bool

	peers  []*node
	labels []string // the peers that its gears may use
	cut    []*node  // peers that are out of the wiring; their labels lead here
	moved  bool     // some label has led elsewhere
}

func (n *node) boot() {
	n.core = dataflow.New(dataflow.Config{
		Name: n.name, Incarnation: uint64(n.world.Now()) + 1, Workers: n.draw(1, 3), QueueLimit: n.queueLimit, Window: n.window,
		WarnAfter: 2 * time.Second, Trace: n.trace != nil, Clock: n.clock,
	})
	n.machine.Start(mortal{n.core, n}, n)
	n.wire()
	n.openTill()
	n.hire(n.draw(1, 3))
	n.feed(n.draw(0, 6))
}

func (n *node) wire() {
	w := dataflow.Wire{Labels: map[string]string{}}
	for _, label := range n.labels {
		w.Labels[label] = label
	}
	for _, peer := range n.peers {
		if !slices.Contains(n.cut, peer) {
			w.Peers = append(w.Peers, dataflow.Peer{Name: peer.name, Addr: peer.machine.Addr})
		} else if w.Labels[peer.name] != "" {
			w.Labels[peer.name], n.moved = n.name, true
		}
	}
	n.machine.Submit(w)
}

func (n *node) seal() {
	n.sealed = true
	n.machine.Submit(dataflow.Seal{})
}

func (n *node) poll() {
	if n.polling {
		n.machine.Submit(&dataflow.SnapshotRequest{Timeout: 500 * ms, Values: !n.oneIn(4), Announce: n.oneIn(2)})
	}
}

// after calls f later, if the node is still in this life.
func (n *node) after(delay time.Duration, f func()) {
	core := n.core
	n.world.After(delay, func() {
		if n.core == core {
			f()
		}
	})
}

// Output implements [sim.Embedder].
func (n *node) Output(output any) {
	if n.doctor != nil {
		n.doctor(output)
	}
	switch o := output.(type) {
	case *dataflow.Run:
		n.start(o)
	case *dataflow.Batch:
		if then, more := o.Caller.(func()); o.Err != nil {
			n.world.Violate("no-error", "%s refused a batch: %v", n.name, o.Err)
		} else if more {
			n.after(n.gearTime.Draw(n.world.Rand), then)
		}
	case *dataflow.SnapshotRequest:
		n.checkSnapshot(o)
	case dataflow.Failure:
		if !errors.Is(o.Err, errAsked) {
			n.world.Violate("no-error", "gear %q at %s failed: %v", o.Gear, n.name, o.Err)
		}
	case dataflow.Traced:
		n.clock = o.Clock
		n.trace(n.world.Now(), n.name, o)
	}
}

// Log implements [sim.Embedder].
func (*node) Log(process.Log) {}

// Hangup implements [sim.Embedder].
func (n *node) Hangup(reason string) {
	n.world.Violate("no-error", "%s hung up, as %s", n.name, reason)
}

// Ended implements [sim.Embedder].
func (n *node) Ended(error) {
	n.core = nil
	n.tellers = slices.DeleteFunc(n.tellers, func(t *teller) bool { return t.at == n })
}

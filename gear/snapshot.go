package gear

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/synod/synod/internal/gear/dataflow"
)

// snapshotTimeout is how long a node waits for its neighbours and its running gears.
const snapshotTimeout = 30 * time.Second

// A Snapshot is a state that the whole network could have been in while it was taken.
// Each value is in it once, be it in a queue, in a gear or in flight.
type Snapshot struct{ taken *dataflow.Snapshot }

// Snapshot takes one, without stopping the network. It waits for the gears that are
// running, and holds their puts in place of their inputs, so a gear must not call it.
// It fails if a node crashes meanwhile or is silent for 30 s, if a value cannot be
// encoded, or if those of one node take over 12 MiB.
func (n *Node) Snapshot(ctx context.Context) (*Snapshot, error) {
	taken, err := n.host.Snapshot(ctx, snapshotTimeout, true)
	if err != nil {
		return nil, err
	}
	if taken.Aborted != "" {
		return nil, fmt.Errorf("the snapshot was aborted: %s", taken.Aborted)
	}
	return &Snapshot{taken}, nil
}

// Terminated reports whether every node is sealed, no gear will ever run again, and
// none waits but for standing ones.
func (s *Snapshot) Terminated() bool { return s.taken.Verdict == dataflow.Terminated }

// Deadlocked reports whether every node is sealed, and no gear will ever run again
// although some wait.
func (s *Snapshot) Deadlocked() bool { return s.taken.Verdict == dataflow.Deadlocked }

// String gives the verdict, and then a line for each wait and each queue.
func (s *Snapshot) String() string {
	return strings.Join(append([]string{s.taken.Summary()}, s.taken.Explain()...), "\n")
}

// In returns the key's values in a snapshot, by the name of the node that has them or
// is about to. If the network has terminated or is deadlocked, no gear will take them.
func (k Key[T]) In(s *Snapshot) (map[string][]T, error) {
	values := map[string][]T{}
	for _, part := range s.taken.Parts {
		for _, holding := range part.Holdings {
			if holding.Key != k.name {
				continue
			}
			if holding.Unreadable != "" {
				return nil, fmt.Errorf("at %s: %s", part.Node, holding.Unreadable)
			}
			for _, v := range holding.Values {
				value, err := k.unwrap(v)
				if errors.Is(err, errOtherType) {
					err = k.valueType().Mismatch(k.name, part.Node, v.Type)
				}
				if err != nil {
					return nil, err
				}
				values[part.Node] = append(values[part.Node], value)
			}
		}
	}
	return values, nil
}

package locksim

import (
	"fmt"
	"math/bits"

	"github.com/synod/synod/internal/mesh/averaging/lock"
)

// assignIDs gives each node a digit that no other within two links has, which is
// all that the protocol needs to tell neighbours apart.
//
// It is Brélaz's colouring heuristic: serve next the node that has the fewest
// digits left. So it may fail on a network that some other order would fit.
func assignIDs(names []string, neighbours [][]int) ([]lock.ID, error) {
	for i, list := range neighbours {
		if len(list) >= lock.IDs {
			return nil, fmt.Errorf("node %q has %d neighbours, and lock's one-digit ids allow %d; use tree or flow",
				names[i], len(list), lock.IDs-1)
		}
	}
	c := colouring{taken: make([]uint16, len(neighbours)), served: make([]bool, len(neighbours))}
	for i := range neighbours {
		c.waiting[0] = append(c.waiting[0], i)
	}
	ids := make([]lock.ID, len(neighbours))
	for range neighbours {
		i := c.next()
		ids[i] = lock.ID(bits.TrailingZeros16(^c.taken[i]))
		if ids[i] >= lock.IDs {
			return nil, fmt.Errorf("found no digit for node %q: lock needs nodes within two links to differ, "+
				"and has only %d ids; use tree or flow", names[i], lock.IDs)
		}
		for _, j := range neighbours[i] {
			c.forbid(j, ids[i])
			for _, k := range neighbours[j] {
				c.forbid(k, ids[i])
			}
		}
	}
	return ids, nil
}

type colouring struct {
	taken  []uint16 // by node: a bit for each digit that it cannot have
	served []bool
	// waiting queues nodes by how many digits they cannot have. A node that moves
	// up leaves its old places behind, and is served before they are reached.
	waiting [lock.IDs + 1][]int
}

func (c *colouring) forbid(node int, id lock.ID) {
	if !c.served[node] && c.taken[node]&(1<<id) == 0 {
		c.taken[node] |= 1 << id
		level := bits.OnesCount16(c.taken[node])
		c.waiting[level] = append(c.waiting[level], node)
	}
}

func (c *colouring) next() int {
	for level := lock.IDs; ; level-- {
		for i, node := range c.waiting[level] {
			if !c.served[node] {
				c.served[node], c.waiting[level] = true, c.waiting[level][i+1:]
				return node
			}
		}
		c.waiting[level] = nil
	}
}

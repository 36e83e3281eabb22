package ledgersim

import (
	"slices"

	"github.com/synod/synod/internal/ledger/pow"
	"github.com/synod/synod/internal/sim/cluster"
)

const tracedBlocks = 64

// traceState tells of a chain as of a log, with the final blocks decided. In place of a
// term each block has a number from its hash, by which a replay shows forks.
func (m *miner) traceState(s pow.Status) {
	n := m.network
	if n.cfg.Trace == nil {
		return
	}
	state := &cluster.State{Role: "miner", Last: s.Tip.Height, Decided: s.Final.Height}
	if m.tries == 0 {
		state.Role = "follower"
	}
	for block := s.Tip; block.Height > 0 && len(state.Terms) < tracedBlocks; block = n.known.byHash[block.Parent] {
		hash := block.Hash()
		state.Terms = append(state.Terms, [2]uint64{block.Height, 1 + uint64(hash[len(hash)-1])%99})
	}
	slices.Reverse(state.Terms)
	n.trace(cluster.Event{Type: "state", Node: m.Label, State: state})
}

package ledgersim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

// headers holds every block that has been any node's tip, and so every ancestor of one.
type headers struct {
	byHash map[chain.Hash]chain.Header
	all    []chain.Header
}

func (h *headers) add(header chain.Header) {
	if _, known := h.byHash[header.Hash()]; !known {
		h.byHash[header.Hash()], h.all = header, append(h.all, header)
	}
}

// descends reports whether a block is an ancestor, or comes from it.
func (h *headers) descends(block, ancestor chain.Header) bool {
	for block.Height > ancestor.Height {
		block = h.byHash[block.Parent]
	}
	return block == ancestor || ancestor.Height == 0
}

func (m *miner) checkStatus(s pow.Status) {
	n, depth := m.network, m.network.rules.Depth
	n.known.add(s.Tip)
	old := pow.Status{Final: m.settled}
	if m.status != nil {
		old = *m.status
	}
	buries := func(h chain.Header) bool { return h.Height >= s.Final.Height+depth-1 && n.known.descends(h, s.Final) }
	switch {
	case !n.known.descends(s.Tip, s.Final) || !n.known.descends(s.Final, old.Final):
		n.Violate(Finality, "%s has left block %d, which was final", m.Label, old.Final.Height)
	case s.Tip.Height >= s.Final.Height+depth:
		n.Violate(Finality, "%s has block %d at depth %d or more, and does not call it final", m.Label, s.Final.Height+1, depth)
	case s.Final.Height > 0 && !buries(s.Tip) && !slices.ContainsFunc(n.known.all, buries):
		n.Violate(Finality, "%s calls block %d final, which has never been %d deep", m.Label, s.Final.Height, depth)
	case s.Tip.Work < old.Tip.Work:
		n.Violate(OneChain, "%s has gone over to a chain with less work", m.Label)
	}
	if s.Undone > old.Undone {
		if n.Count(pathReorganisation); uint64(s.Undone-old.Undone) == depth-1 {
			n.Count(pathDeepest)
		}
	}
	if m.late && s.InStep && s.Final.Height > old.Final.Height+depth {
		m.late = false
		n.Count(pathCatchUp)
	}
}

// checkSettled allows for blocks that were saved and not reported before a crash.
func (m *miner) checkSettled(s pow.Settled) {
	n, block := m.network, s.Anchor.Block
	if block.Height <= m.settled.Height || !n.known.descends(block, m.settled) {
		n.Violate(Finality, "%s has settled block %d after block %d, which it does not follow", m.Label, block.Height, m.settled.Height)
	}
	m.settled = block
}

func (m *miner) checkHalt() {
	n, s := m.network, m.status
	n.Count(pathDeepFork)
	best := s.Tip
	for _, h := range n.known.all {
		if h.Work > best.Work && !n.known.descends(h, s.Final) {
			best = h
		}
	}
	if best == s.Tip {
		n.Violate(JustHalt, "%s halted, though every chain with more work than its own holds its final block %d", m.Label, s.Final.Height)
	}
	for _, r := range m.receipts {
		if !n.known.descends(best, r.Block) {
			n.Count(pathVoid)
		}
	}
}

// demandConvergence requires the nodes to settle all that their clients wait for, and
// then all to hold as final one block that is higher than any was when the faults ended.
func (n *network) demandConvergence() {
	var highest uint64
	for _, h := range n.known.all {
		highest = max(highest, h.Height)
	}
	if n.Poll(convergenceLimit, interval, func() bool { return n.converged(highest) && n.checkExports() }) {
		return
	}
	property := OneChain
	if slices.ContainsFunc(n.miners, func(m *miner) bool { return len(m.waiting) > 0 }) {
		property = cluster.Termination
	}
	n.Violate(property, "%v after the last fault, %s", convergenceLimit, n.describe())
}

func (n *network) converged(beyond uint64) bool {
	lowest := slices.MinFunc(n.miners, func(a, b *miner) int { return int(a.settled.Height) - int(b.settled.Height) }).settled
	return lowest.Height > beyond && !slices.ContainsFunc(n.miners, func(m *miner) bool {
		return m.status == nil || len(m.waiting) > 0 || !n.known.descends(m.settled, lowest)
	})
}

// checkExports checks what each node has on disk. It returns false if a read met a crash.
func (n *network) checkExports() bool {
	var blocks [][]chain.Block
	for _, m := range n.miners {
		s := m.node.Store()
		if s == nil {
			return false
		}
		own, err := verifyExport(s)
		if errors.Is(err, simdisk.ErrCrashed) {
			return false
		} else if err != nil {
			n.Violate(Validity, "the export of %s: %v", m.Label, err)
		} else if err := checkOnce(own); err != nil {
			n.Violate(Receipts, "on %s, %v", m.Label, err)
		}
		blocks = append(blocks, own)
	}
	for _, issuer := range n.miners {
		for _, r := range issuer.receipts {
			for i, own := range blocks {
				if due := n.miners[i] == issuer || r.Block.Height <= uint64(len(own)); due && !holds(own, r) {
					n.Violate(Receipts, "%s lacks %q in block %d, for which %s gave a receipt", n.miners[i].Label, r.Transaction.Payload, r.Block.Height, issuer.Label)
				}
			}
		}
	}
	return true
}

func (n *network) describe() string {
	var parts []string
	for _, m := range n.miners {
		if s := m.status; s != nil {
			parts = append(parts, fmt.Sprintf("%s has block %d (%.8v) final, work %d, and %d clients waiting", m.Label, s.Final.Height, s.Final.Hash(), s.Tip.Work, len(m.waiting)))
		} else {
			parts = append(parts, m.Label+" is down")
		}
	}
	return strings.Join(parts, "; ")
}

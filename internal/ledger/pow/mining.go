package pow

import (
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
)

// mining runs one short job at a time, so that little is spent on a tip that has
// been overtaken.
type mining struct {
	busy    bool
	nextAt  process.Time
	draft   chain.Block
	version int // of the pool that the draft is from; a new tip changes it too
}

func (n *Node) pollMining() {
	m := &n.mining
	if n.cfg.Tries == 0 || m.busy || !n.inStep() || n.saving.behind() || !n.due(m.nextAt) {
		return
	}
	now := n.cfg.Clock()
	if m.draft.Height == 0 || m.version != n.tree.pool.version {
		m.draft, m.version = n.tree.Draft(now), n.tree.pool.version
	}
	b, tries := m.draft, n.cfg.Tries
	b.Header = n.cfg.Rules.Stamp(n.tree.Tip(), b.Header, now)
	b.Nonce = n.cfg.Rand.Uint64()
	m.busy, m.nextAt = true, n.now.Add(n.cfg.Pace)
	n.out.Run(process.LaneBulk, func(process.Disk) process.Event {
		var found bool
		b.Header, found = chain.Mine(b.Header, tries)
		return completion(func() {
			if m.busy = false; found {
				n.mined(b)
			}
		})
	})
}

func (n *Node) mined(b chain.Block) {
	change, err := n.tree.Add(b, n.cfg.Clock())
	if err != nil { // the clock has gone back
		n.out.Log(slog.LevelWarn, "refused this node's own block", "height", b.Height, "reason", err.Error())
	}
	n.changed(change)
}

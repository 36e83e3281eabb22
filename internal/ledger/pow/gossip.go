package pow

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
)

const (
	// maxCallers bounds the peers that are not listed as neighbours.
	maxCallers = 64
	// silentBeats is how many heartbeats a peer may miss and still count as heard.
	silentBeats = 6
	// reofferIntervals is how often the pool's oldest are sent again, in block intervals.
	reofferIntervals = 4
	// complaintGap bounds the log lines about one peer's blocks.
	complaintGap = 10 * time.Second
)

// gossip floods new tips and transactions, and sends each peer a heartbeat. Whatever
// is lost, a heartbeat shows who has more work, and catching up does the rest.
type gossip struct {
	peers     []*peer
	announced chain.Header
	beatAt    process.Time
	reofferAt process.Time
	fresh     []chain.Transaction // to pass on
}

type peer struct {
	addr       process.Address
	listed     bool
	heard      bool
	heardAt    process.Time
	work       uint64 // as it last claimed
	trail      Trail
	askAt      process.Time // when it may next be asked for blocks
	serving    bool         // blocks are being read for it
	complainAt process.Time
}

func (n *Node) beat() time.Duration { return min(n.cfg.Rules.Interval/2, time.Second) }

func (n *Node) hears(p *peer) bool {
	return p.heard && n.now.Sub(p.heardAt) < silentBeats*n.beat()
}

// inStep keeps a node that is alone or behind from mining. It would make final a
// chain of its own, and have to halt on meeting the others.
func (n *Node) inStep() bool {
	level := func(p *peer) bool { return n.hears(p) && p.work <= n.tree.Tip().Work }
	if n.cfg.Joining && n.tree.Tip().Height == 0 {
		// The neighbours that it hears may have been emptied too, so one is not enough.
		return !slices.ContainsFunc(n.gossip.peers, func(p *peer) bool { return p.listed && !level(p) })
	}
	return len(n.cfg.Neighbours) == 0 || slices.ContainsFunc(n.gossip.peers, level)
}

func (n *Node) send(f frame, to ...*peer) {
	f.work = n.tree.Tip().Work
	encoded := f.encode()
	for _, p := range to {
		n.out.Send(p.addr, encoded)
	}
}

// peerAt returns nil if there is no room for another.
func (n *Node) peerAt(addr process.Address) *peer {
	g := &n.gossip
	if i := slices.IndexFunc(g.peers, func(p *peer) bool { return p.addr == addr }); i >= 0 {
		return g.peers[i]
	}
	if len(g.peers) >= len(n.cfg.Neighbours)+maxCallers {
		return nil
	}
	g.peers = append(g.peers, &peer{addr: addr})
	return g.peers[len(g.peers)-1]
}

func (n *Node) receive(m process.Message) {
	f, err := decode(m.Frame)
	if err != nil {
		n.out.Hangups = append(n.out.Hangups, process.Hangup{Link: m.Link, Reason: "it sent a malformed frame"})
		return
	}
	p := n.peerAt(m.From)
	if p == nil {
		return
	}
	p.heard, p.heardAt, p.work = true, n.now, f.work
	switch f.kind {
	case kindTip:
		n.takeBlocks(p, f.blocks)
	case kindBlocks:
		before := p.trail
		if n.takeBlocks(p, f.blocks); p.trail != before {
			p.askAt = n.now
		}
	case kindWant:
		n.serve(p, f.landmarks)
	case kindTransactions:
		for _, tx := range f.txs {
			if _, err := n.offer(tx, p); errors.Is(err, chain.ErrSignature) {
				return // no honest peer sends one, and each is costly
			}
		}
	}
}

func (n *Node) takeBlocks(p *peer, blocks []chain.Block) {
	for _, b := range blocks {
		if n.saving.behind() {
			return
		}
		change, err := n.tree.Follow(&p.trail, b, n.cfg.Clock())
		n.changed(change)
		switch {
		case errors.Is(err, ErrDeepFork):
			n.halt(fmt.Errorf("peer %s has shown that %w; this node has stopped rather than rewrite history, "+
				"and its latest receipts may be void", p.addr, err))
		case err != nil && n.now >= p.complainAt:
			p.complainAt = n.now.Add(complaintGap)
			n.out.Log(slog.LevelWarn, "refused a block", "peer", string(p.addr), "height", b.Height, "reason", err.Error())
		}
		if err != nil {
			return
		}
	}
}

// offer takes a transaction from a peer, or with none, from a caller.
func (n *Node) offer(tx chain.Transaction, from *peer) (fresh bool, err error) {
	fresh, err = n.tree.Offer(tx, from == nil)
	if fresh {
		n.gossip.fresh = append(n.gossip.fresh, tx)
	}
	return fresh, err
}

func (n *Node) pollGossip() {
	g := &n.gossip
	if tip := n.tree.tip(); tip.Header != g.announced {
		// A root that was loaded from disk has no transactions with it.
		if g.announced = tip.Header; tip.Height > 0 && tip.Count == uint64(len(tip.Transactions)) {
			lacking := slices.DeleteFunc(slices.Clone(g.peers), func(p *peer) bool { return p.trail.last == tip.Header })
			n.send(frame{kind: kindTip, blocks: []chain.Block{tip.Block}}, lacking...)
			g.beatAt = n.now // for the rest
		}
	}
	if n.now >= g.beatAt {
		g.peers = slices.DeleteFunc(g.peers, func(p *peer) bool { return !p.listed && !p.serving && !n.hears(p) })
		n.send(frame{kind: kindHello}, g.peers...)
		g.beatAt = n.now.Add(n.beat())
	}
	n.due(g.beatAt)
	if n.now >= g.reofferAt {
		g.fresh = append(n.tree.pool.choose(n.tree.tip().authors), g.fresh...)
		g.reofferAt = n.now.Add(reofferIntervals * n.cfg.Rules.Interval)
	}
	for len(g.fresh) > 0 {
		count := chain.Fitting(g.fresh)
		n.send(frame{kind: kindTransactions, txs: g.fresh[:count]}, g.peers...)
		g.fresh = g.fresh[count:]
	}
	g.fresh = nil
	for _, p := range g.peers {
		n.pollCatchUp(p)
	}
}

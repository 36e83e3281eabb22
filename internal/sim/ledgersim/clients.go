package ledgersim

import (
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
	"github.com/synod/synod/internal/sim"
)

// A client appends at one node after another. It never sends a transaction twice, and
// waits for as long as that node runs, so a node that loses one leaves it waiting.
type client struct {
	network *network
	author  chain.Author
	at      *miner
	open    []chain.Transaction
}

func (c *client) later() {
	n := c.network
	n.After(sim.Span{Most: 100 * time.Millisecond}.Draw(n.Rand), func() {
		switch m := sim.Pick(n.Rand, n.miners); {
		case !n.working:
		case m.status == nil:
			c.later()
		default:
			c.at, m.waiting = m, append(m.waiting, c)
			asking := &pow.Submission{Author: c.author}
			asking.Tag = func() { c.send(asking.Last) }
			m.Submit(asking)
		}
	})
}

func (c *client) send(last uint64) {
	n, s := c.network, new(pow.Submission)
	for i := range uint64(1 + n.Rand.IntN(3)) {
		n.payloads++
		s.Transactions = append(s.Transactions, sign(c.author, n.rules.ID, last+1+i, fmt.Sprint(n.payloads)))
	}
	s.Tag = func() {
		for i, tx := range s.Transactions {
			if s.Refusals[i] == nil {
				c.open = append(c.open, tx)
			}
		}
		if len(c.open) == 0 {
			c.leave()
		}
	}
	c.at.Submit(s)
}

func (c *client) settle(s pow.Settled) {
	n := c.network
	for index, tx := range s.Transactions {
		i := slices.IndexFunc(c.open, func(own chain.Transaction) bool { return pow.PlaceOf(own) == pow.PlaceOf(tx) })
		if i < 0 {
			continue
		}
		if chain.Same(c.open[i], tx) {
			r := s.Anchor.Receipts(s.Transactions)(index)
			if err := chain.VerifyReceipt(r, r.Head, verify); err != nil || r.Finality != "probable" {
				n.Violate(Receipts, "the %s receipt for %q: %v", r.Finality, tx.Payload, err)
			}
			c.at.receipts = append(c.at.receipts, r)
			n.receipts++
		} else {
			n.Count(pathRival)
		}
		if c.open = slices.Delete(c.open, i, i+1); len(c.open) == 0 {
			c.leave()
		}
	}
}

func (c *client) leave() {
	c.at.waiting = slices.DeleteFunc(c.at.waiting, func(other *client) bool { return other == c })
	c.open = nil
	c.later()
}

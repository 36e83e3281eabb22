package ledgerapi

import (
	"errors"
	"fmt"
	"io"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/ledger"
)

// compactType marks an append whose body is encoded as a block's transactions are.
// Its reply repeats neither them, nor what the receipts of one block share. In full
// JSON an append would cost about as much as the check of its signature.
const compactType = "application/vnd.synod.transactions"

type compactReply struct {
	Outcomes []compactOutcome `json:"outcomes"`
}

type compactOutcome struct {
	// Anchor is left out if it is the same as the last that was given.
	Anchor *chain.Anchor `json:"anchor,omitempty"`
	Index  uint64        `json:"index,omitempty"`
	Path   []byte        `json:"path,omitempty"`
	problem
}

func readCompact(body io.Reader) ([]ledger.Transaction, error) {
	encoded, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	in := wire.NewReader(encoded)
	txs := chain.ReadTransactions(in)
	if in.Finish() != nil {
		return nil, errors.New("the body is not a list of transactions that fit a block")
	}
	return txs, nil
}

func compact(outcomes []ledger.Outcome) compactReply {
	reply, last := compactReply{make([]compactOutcome, len(outcomes))}, new(ledger.Receipt)
	for i, o := range outcomes {
		c, r := &reply.Outcomes[i], o.Receipt
		if c.problem = refusalOf(o.Err); r == nil {
			continue
		}
		if c.Index, c.Path = r.Index, r.Path; r.Block != last.Block || r.Head != last.Head {
			c.Anchor, last = new(chain.Anchor(*r)), r
			c.Anchor.Transaction, c.Anchor.Index, c.Anchor.Path = ledger.Transaction{}, 0, nil
		}
	}
	return reply
}

// expand undoes compact, given the transactions that were sent.
func (reply compactReply) expand(txs []ledger.Transaction) ([]ledger.Outcome, error) {
	if len(reply.Outcomes) != len(txs) {
		return nil, fmt.Errorf("the node gave %d outcomes for %d transactions", len(reply.Outcomes), len(txs))
	}
	var anchor chain.Anchor
	outcomes := make([]ledger.Outcome, len(txs))
	for i, c := range reply.Outcomes {
		if c.Anchor != nil {
			anchor = *c.Anchor
		}
		if c.Code != "" {
			outcomes[i].Err = remoteError{c.problem}
			continue
		}
		r := ledger.Receipt(anchor)
		r.Transaction, r.Index, r.Path = txs[i], c.Index, c.Path
		outcomes[i].Receipt = &r
	}
	return outcomes, nil
}

package ledgerapi

import (
	"encoding/json"
	"testing"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestBodiesMatchTheirSamples(t *testing.T) {
	tx := chain.Transaction{Author: chain.Author{1}, Sequence: 2, Payload: []byte("payload"), Signature: []byte("signature")}
	refusal := problem{Code: "replay", Message: "why"}
	set := golden.Set{}
	for name, message := range map[string]any{
		"next":             nextReply{Next: 3},
		"append":           appendRequest{Transactions: transactionList{tx}},
		"outcomes":         appendReply{Outcomes: []outcome{{Receipt: &chain.Receipt{Transaction: tx}}, {problem: refusal}}},
		"compact outcomes": compactReply{Outcomes: []compactOutcome{{Anchor: &chain.Anchor{}, Index: 4, Path: []byte("path")}, {problem: refusal}}},
		"compact type":     compactType,
	} {
		var err error
		set[name], err = json.Marshal(message)
		testkit.Must(t, err)
	}
	golden.Check(t, "ledger-api", 1, set)
}

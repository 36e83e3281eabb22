package chain

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

// filesOf returns all that a ledger of three blocks stores or hands out.
func filesOf(s *sample) golden.Set {
	var state bytes.Buffer
	testkit.Value(s.Freeze().WriteTo(&state))
	return golden.Set{
		"archive":   testkit.Value(io.ReadAll(io.NewSectionReader(s.archive, 0, s.archive.Size()))),
		"state":     state.Bytes(),
		"export":    s.export(),
		"head":      []byte(s.Head().String()),
		"receipt":   testkit.Value(json.Marshal(testkit.Value(s.find(s.blocks[2].Transactions[1], s.Head())))),
		"extension": testkit.Value(json.Marshal(testkit.Value(s.Extension(s.heads[1], s.Head())))),
	}
}

func TestLedgersMatchTheirSamples(t *testing.T) {
	salted := decided
	salted.Salt = Hash{1}
	golden.Check(t, "ledger-mined", formatVersion, filesOf(newSample(mined, 3)))
	s := newSample(salted, 3)
	set, m := filesOf(s), NewMachine(ed25519.Verify, true)
	m.UseArchive(archive.New(nil))
	set["founding"] = BootstrapCommand(s.rules)
	set["append"] = AppendCommand(slices.Concat(s.blocks[1].Transactions, s.blocks[1].Transactions[:1]))
	m.Apply(machine.Command{Data: set["founding"]})
	set["append result"] = m.Apply(machine.Command{Data: set["append"], Time: time.Second})
	golden.Check(t, "ledger-decided", formatVersion, set)
}

func TestATrustMatchesItsSamples(t *testing.T) {
	s := newSample(mined, 3)
	s.add(s.next())
	s.add(s.next())
	check := ExportCheck{Verify: ed25519.Verify, CheckAll: func(_ *Rules, txs []Transaction) []error { return make([]error, len(txs)) }}
	trust := testkit.Value(check.Trust(bytes.NewReader(s.export()), s.Head()))
	golden.Check(t, "ledger-trust", trustVersion, golden.Set{"trust": testkit.Value(json.Marshal(trust))})
}

func TestEveryVersionOfALedgerIsRead(t *testing.T) {
	for _, set := range slices.Concat(golden.Versions(t, "ledger-decided"), golden.Versions(t, "ledger-mined")) {
		var head Head
		testkit.Must(t, head.UnmarshalText(set["head"]))
		blocks := archive.New(nil)
		blocks.Append(set["archive"])
		s := testkit.Value(RestoreStore(set["state"], blocks, ed25519.Verify))
		if summary := testkit.Value(checkExport(set["export"], head)); s.Head() != head || summary.Transactions != 5 || len(testkit.Value(s.Blocks(1, MaxBlockWeight))) != 3 {
			t.Errorf("the state has the head %v, and the export %+v", s.Head(), summary)
		}
		extension := testkit.Value(ParseProof[Extension](set["extension"]))
		testkit.Must(t, testkit.Value(ParseProof[Receipt](set["receipt"])).Verify(head), extension.Verify(extension.From))
	}
}

package chain

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"testing"

	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/testing/testkit"
)

func believe(ed25519.PublicKey, []byte, []byte) bool { return true }

func TestEveryBlockAndProofCanBeReadAtEveryHead(t *testing.T) {
	s := newSample(decided, 21)
	for h, want := range s.blocks {
		if got := testkit.Value(s.Blocks(uint64(h), 0)); len(got) != 1 || !bytes.Equal(AppendBlock(nil, got[0]), AppendBlock(nil, want)) {
			t.Fatalf("block %d is %v", h, got)
		}
		for _, later := range s.heads[h:] {
			if e := testkit.Value(s.Extension(s.heads[h], later)); e.Verify(s.heads[h]) != nil || e.To != later {
				t.Errorf("from %d to %d: %v", h, later.Height, e.Verify(s.heads[h]))
			}
			for _, tx := range want.Transactions {
				if r := testkit.Value(s.find(tx, later)); VerifyReceipt(*r, later, believe) != nil || !Same(r.Transaction, tx) || r.Block != want.Header {
					t.Errorf("block %d at %d: %v", h, later.Height, VerifyReceipt(*r, later, believe))
				}
			}
		}
	}
}

func TestWhatTheLedgerLacksIsNotFound(t *testing.T) {
	s, other := newSample(decided, 5), newSample(decided, 3)
	other.add(other.next(Sign(bob, other.rules.ID, 2, []byte("rewritten"))))
	last := s.blocks[5].Transactions[0]
	second := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"a high block":          second(s.Blocks(6, 0)),
		"a rewritten head":      second(s.Extension(other.Head(), s.Head())),
		"a high head":           second(other.Extension(other.Head(), s.Head())),
		"heads in reverse":      second(s.Extension(s.heads[4], s.heads[2])),
		"a head before a block": second(s.find(last, s.heads[4])),
		"a later number":        second(s.find(Transaction{Author: last.Author, Sequence: last.Sequence + 1}, s.Head())),
		"number zero":           second(s.find(Transaction{Author: last.Author}, s.Head())),
		"a wrong height":        second((&Search{last.Author, last.Sequence, s.Head(), 2}).Step(s.Store)),
	} {
		if !errors.Is(err, ErrNotFound) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func frozen(s interface{ Freeze() io.WriterTo }) []byte {
	var b bytes.Buffer
	testkit.Value(s.Freeze().WriteTo(&b))
	return b.Bytes()
}

func TestTheFrozenStoreIsSmallAndGoesOnAlike(t *testing.T) {
	for height := range 10 {
		s, longer := newSample(decided, height), newSample(decided, 10)
		restored := testkit.Value(RestoreStore(frozen(s), s.archive, ed25519.Verify))
		for _, b := range longer.blocks[height+1:] {
			restored.Append(b)
		}
		if s.Store = restored; !bytes.Equal(frozen(s), frozen(longer)) || !bytes.Equal(s.export(), longer.export()) {
			t.Errorf("restored at %d, it differs", height)
		}
	}
	if small, large := len(frozen(newSample(decided, 7))), len(frozen(newSample(decided, 255))); large > small+8 {
		t.Errorf("it grows from %d bytes to %d", small, large)
	}
}

func TestRotAnywhereInTheArchiveIsReported(t *testing.T) {
	s := newSample(decided, 4)
	content := testkit.Value(io.ReadAll(io.NewSectionReader(s.archive, 0, s.archive.Size())))
	for i := range content {
		content[i] ^= 0x10
		s.archive = archive.New(nil)
		s.archive.Append(content)
		if _, err := s.Blocks(0, MaxBlockWeight); !errors.Is(err, archive.ErrDamaged) {
			t.Fatalf("byte %d: %v", i, err)
		}
		content[i] ^= 0x10
	}
}

func newFounded(wary bool) (*Machine, *Rules) {
	m, rules := NewMachine(ed25519.Verify, wary), testkit.Value(NewRules(decided, ed25519.Verify))
	m.UseArchive(archive.New(nil))
	m.Apply(machine.Command{Data: BootstrapCommand(rules)})
	return m, rules
}

func TestTheMachineRefusesEachBadTransactionWithItsReason(t *testing.T) {
	m, rules := newFounded(true)
	m.Apply(machine.Command{Data: BootstrapCommand(testkit.Value(NewRules(Charter{Ordering: "raft"}, ed25519.Verify)))}) // too late
	first, forged := Sign(alice, rules.ID, 1, []byte("x")), Sign(alice, rules.ID, 2, []byte("x"))
	forged.Payload = []byte("y")
	cases := []struct {
		tx   Transaction
		want error
	}{
		{first, nil},
		{first, ErrReplay},
		{Sign(alice, rules.ID, 0, nil), ErrReplay},
		{Sign(alice, rules.ID, 3, nil), ErrGap},
		{forged, ErrSignature},
		{Sign(alice, Hash{1}, 2, nil), ErrSignature},
		{Sign(alice, rules.ID, 2, make([]byte, MaxPayload+1)), ErrTooLarge},
		{Sign(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32)), rules.ID, 1, nil), ErrAuthor},
		{Sign(alice, rules.ID, 2, make([]byte, MaxPayload)), nil},
	}
	var txs []Transaction
	for _, c := range cases {
		txs = append(txs, c.tx)
	}
	for i, o := range testkit.Value(rules.Outcomes(txs, m.Apply(machine.Command{Data: AppendCommand(txs), Time: 7}))) {
		if !errors.Is(o.Err, cases[i].want) || o.Err == nil && (o.Receipt.Verify(m.Store().Head()) != nil || o.Receipt.Block.Time != 7) {
			t.Errorf("transaction %d: %+v", i, o)
		}
	}
}

func TestTheNumberOfAuthorsIsBounded(t *testing.T) {
	authors := NewAuthors()
	for i := range MaxAuthors {
		testkit.Value(0, authors.Admit(Transaction{Author: Author{byte(i), byte(i >> 8)}, Sequence: 1}, 1))
	}
	old, fresh := authors.Check(Transaction{Sequence: 2}), authors.Check(Transaction{Author: Author{2: 1}, Sequence: 1})
	if old != nil || !errors.Is(fresh, ErrAuthor) {
		t.Errorf("an old author: %v; a new one: %v", old, fresh)
	}
}

func FuzzAnyBytesLeaveTheLedgerSound(f *testing.F) {
	s := newSample(decided, 2)
	f.Add(AppendCommand(s.blocks[1].Transactions))
	f.Add(s.export())
	f.Add(frozen(s))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, _ := newFounded(true)
		m.Apply(machine.Command{Data: data})
		if _, err := checkExport((&sample{Store: m.Store()}).export()); err != nil {
			t.Fatal(err)
		}
		_, _ = checkExport(data)
		_ = m.Restore(bytes.NewReader(data))
	})
}

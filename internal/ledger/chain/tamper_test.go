package chain

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/synod/synod/internal/testing/seeded"
	"github.com/synod/synod/internal/testing/testkit"
)

func changed(b []byte, at int, mask byte) []byte {
	b = bytes.Clone(b)
	b[at] ^= mask
	return b
}

// blockAt returns the height of the block that holds a byte of the export, if one does.
func (s *sample) blockAt(at int) (height uint64, ok bool) {
	at -= len(ExportMagic)
	for h, b := range s.blocks {
		size := len(AppendBlock(nil, b))
		if h == 0 {
			size = len(s.rules.encode())
		}
		if size += 4 + len(Hash{}); 0 <= at && at < size {
			return uint64(h), true
		}
		at -= size
	}
	return 0, false
}

// No head is given, which could only make more fail.
func TestChangingAnyByteOfAnExportFailsAndNamesItsBlock(t *testing.T) {
	bothOrderings(t, func(t *testing.T, c Charter) {
		s := newSample(c, 3)
		export := s.export()
		if summary, err := checkExport(export, s.heads...); err != nil || summary.Head != s.Head() || summary.Transactions != 5 {
			t.Fatalf("untouched: %+v, %v", summary, err)
		}
		try := func(at int, mask byte, fatalf func(string, ...any)) {
			_, err := checkExport(changed(export, at, mask))
			bad, named := errors.AsType[*BlockError](err)
			if height, inBlock := s.blockAt(at); err == nil || inBlock && (!named || bad.Height != height) {
				fatalf("byte %d of block %d, changed by %#x: %v", at, height, mask, err)
			}
		}
		for at := range export {
			try(at, 1<<(at%8), t.Fatalf)
			if _, err := checkExport(export[:at]); err == nil {
				t.Fatalf("cut to %d bytes, it verifies", at)
			}
		}
		rapid.Check(t, func(t *rapid.T) {
			try(rapid.IntRange(0, len(export)-1).Draw(t, "at"), rapid.ByteMin(1).Draw(t, "mask"), t.Fatalf)
		})
		if _, err := checkExport(append(export, 0)); err == nil {
			t.Error("with a byte more, it verifies")
		}
	})
}

func checkReceipt(document []byte) error {
	r, err := ParseProof[Receipt](document)
	if err != nil {
		return err
	}
	return r.Verify(r.Head)
}

func checkExtension(document []byte) error {
	e, err := ParseProof[Extension](document)
	if err != nil {
		return err
	}
	return e.Verify(e.From)
}

func TestChangingAnyByteOfAProofFails(t *testing.T) {
	bothOrderings(t, func(t *testing.T, c Charter) {
		s := newSample(c, 12)
		tamper := func(proof any, check func([]byte) error) {
			document := testkit.Value(json.Marshal(proof))
			if err := check(document); err != nil {
				t.Fatal(err)
			}
			// These change a letter's case, a digit to the next, and the spare bits of base64.
			for at := range document {
				for _, mask := range []byte{0x20, 1} {
					if bad := changed(document, at, mask); check(bad) == nil {
						t.Fatalf("this verifies:\n%s\n%s", bad, document)
					}
				}
			}
		}
		tamper(testkit.Value(s.find(s.blocks[4].Transactions[1], s.heads[10])), checkReceipt)
		tamper(testkit.Value(s.Extension(s.heads[4], s.heads[10])), checkExtension)

		rapid.Check(t, func(t *rapid.T) {
			b := rapid.SampledFrom(s.blocks[1:]).Draw(t, "block")
			r := testkit.Value(s.find(rapid.SampledFrom(b.Transactions).Draw(t, "transaction"), rapid.SampledFrom(s.heads[b.Height:]).Draw(t, "head")))
			document := testkit.Value(json.Marshal(r))
			if bad := changed(document, rapid.IntRange(0, len(document)-1).Draw(t, "at"), rapid.ByteMin(1).Draw(t, "mask")); checkReceipt(bad) == nil {
				t.Fatalf("this verifies:\n%s\n%s", bad, document)
			}
		})
	})
}

func TestAProofMayBeSpacedAndSortedButHoldNothingMore(t *testing.T) {
	s := newSample(mined, 2)
	document := testkit.Value(json.Marshal(testkit.Value(s.find(s.blocks[1].Transactions[0], s.Head()))))
	if err := checkReceipt(testkit.Value(json.MarshalIndent(tokensOf(document), "", "\t"))); err != nil {
		t.Error(err)
	}
	for _, edit := range [][2]string{
		{`{`, `{"approved":true,`}, {`"payload":`, `"payload":"AAAA","payload":`}, {`"index":0,`, ``}, {`"probable","depth":3`, `"final"`},
	} {
		if checkReceipt([]byte(strings.Replace(string(document), edit[0], edit[1], 1))) == nil {
			t.Errorf("with %s it verifies", edit[1])
		}
	}
}

func TestAnEscapeHidesNoRepeatedField(t *testing.T) {
	s := newSample(decided, 2)
	document := string(testkit.Value(json.Marshal(testkit.Value(s.find(s.blocks[1].Transactions[0], s.Head())))))
	escaped := strings.Replace(document, `"head":"2:`, `"head":"2\u003a`, 1)
	if err := checkReceipt([]byte(escaped)); err != nil || escaped == document {
		t.Errorf("with an escape alone: %v", err)
	}
	if bad := strings.Replace(escaped, `"payload":`, `"payload":"AAAA","payload":`, 1); checkReceipt([]byte(bad)) == nil {
		t.Errorf("this verifies: %s", bad)
	}
}

// A forger can make every hash right, so each rule has to be checked for itself.
func TestAnExportThatIsHashedAfreshStillObeysTheRules(t *testing.T) {
	rebuilt := func(b Block) Block {
		b.Header, _ = Mine(b.Header, 1<<20)
		return b
	}
	for name, c := range map[string]struct {
		charter Charter
		block   func(*sample) Block
		want    error
	}{
		"replay": {decided, func(s *sample) Block { return s.next(s.blocks[1].Transactions[0]) }, ErrReplay},
		"gap":    {decided, func(s *sample) Block { return s.next(Sign(bob, s.rules.ID, 9, nil)) }, ErrGap},
		"forged": {decided, func(s *sample) Block { return s.next(Sign(bob, Hash{}, 2, nil)) }, ErrSignature},
		"older":  {decided, func(s *sample) Block { return NewBlock(s.tip, 0, nil) }, ErrTimestamp},
		"parent": {decided, func(*sample) Block { return NewBlock(Header{Height: 2}, time.Hour, nil) }, ErrMalformed},
		"easy": {mined, func(s *sample) Block {
			b := s.next()
			b.Difficulty = 1
			return rebuilt(b)
		}, ErrWork},
		"boast": {mined, func(s *sample) Block {
			b := s.next()
			b.Work++
			return rebuilt(b)
		}, ErrWork},
		"unmined": {mined, func(s *sample) Block {
			b := s.next()
			for CheckDifficulty(b.Header) == nil {
				b.Nonce++
			}
			return b
		}, ErrWork},
	} {
		s := newSample(c.charter, 2)
		s.add(c.block(s))
		_, err := checkExport(s.export())
		if bad, ok := errors.AsType[*BlockError](err); !ok || bad.Height != 3 || !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOnlyATrustedHeadExposesARewrittenOrShortenedHistory(t *testing.T) {
	truth, rewritten := newSample(decided, 4), newSample(decided, 3)
	shortened := rewritten.export()
	rewritten.add(rewritten.next(Sign(bob, truth.rules.ID, 2, []byte("otherwise"))))
	for _, export := range [][]byte{shortened, rewritten.export()} {
		_, alone := checkExport(export, truth.heads[3])
		if _, err := checkExport(export, truth.Head()); alone != nil || !errors.Is(err, ErrProof) {
			t.Errorf("by an earlier head: %v; by the last: %v", alone, err)
		}
	}
	if err := testkit.Value(rewritten.find(rewritten.blocks[4].Transactions[0], rewritten.Head())).Verify(truth.Head()); !errors.Is(err, ErrProof) {
		t.Errorf("a receipt of the other history: %v", err)
	}
}

func TestDifficultyFollowsHashPower(t *testing.T) {
	rules := testkit.Value(NewRules(mined, nil))
	tip := rules.Genesis
	for _, rate := range []uint64{1_000_000, 5000, 40} { // hashes a second
		var gaps []time.Duration
		for range 400 {
			gaps = append(gaps, time.Duration(tip.Difficulty)*time.Second/time.Duration(rate))
			tip = rules.Stamp(tip, Header{}, tip.Time+gaps[len(gaps)-1])
		}
		if last := gaps[350:]; slices.Min(last) < 900*time.Millisecond || slices.Max(last) > 1100*time.Millisecond {
			t.Errorf("at %d hashes a second, blocks take from %v to %v", rate, slices.Min(last), slices.Max(last))
		}
	}
}

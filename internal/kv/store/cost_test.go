package store

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/keytree"
)

const manyKeys = maxCompared + 1000

var many = span("k/", "k0")

func manyKey(i int) []byte { return fmt.Appendf(nil, "k/%06d", i) }

func crowded(t failer, v cluster.Number) *Store {
	s := New()
	s.UseVersion(v)
	for i := range manyKeys {
		must(t, s, &Put{Key: manyKey(i), Value: []byte("value")})
	}
	return s
}

// trap spoils all but the outermost keys, so that whatever looks at one panics.
func trap(s *Store) {
	for _, v := range slices.Collect(within(s.state.live, Span{manyKey(200), manyKey(manyKeys - 200)})) {
		copy(v[keyLenOffset:], "\xff\xff\xff\x7f")
	}
}

// nest returns a transaction that runs op 64 × 64 times.
func nest(op Op) *Txn {
	return &Txn{Then: slices.Repeat([]Op{&Txn{Then: slices.Repeat([]Op{op}, 64)}}, 64)}
}

func TestApplyingLooksAtNoKeysForTheReply(t *testing.T) {
	s := crowded(t, cluster.V2)
	trap(s)
	for name, op := range map[string]Op{
		"a list":          &Range{Span: many},
		"a sorted list":   &Range{Span: many, SortBy: FieldValue, Order: Descending, Limit: 1},
		"a filtered list": &Range{Span: many, MinMod: math.MaxInt64},
		"a past count":    &Range{Span: many, CountOnly: true, Revision: manyKeys / 2},
		"an empty delete": &Delete{Span: span("a", "k/"), PrevKV: true},
	} {
		cmd := Encode(&Txn{Then: []Op{put("z", ""), nest(op)}})
		if result := s.Apply(machine.Command{Data: cmd}); len(result) > 2*len(cmd) || !Error(result[0]).hasResult() {
			t.Errorf("%s: a command of %d bytes gave %d, with error %d", name, len(cmd), len(result), result[0])
		}
	}
}

func TestPreviousValuesStayOutOfResults(t *testing.T) {
	s := crowded(t, cluster.V2)
	must(t, s, put("big", strings.Repeat("x", 1<<20)))
	for _, op := range []Op{&Put{Key: []byte("big"), PrevKV: true}, &Delete{Span: many, PrevKV: true}} {
		if result := s.Apply(machine.Command{Data: Encode(op)}); len(result) > 16 || Error(result[0]) != ErrOutline {
			t.Errorf("%T gave %d bytes, with error %d", op, len(result), result[0])
		}
	}
}

func TestComparesLookAtAKeyOnce(t *testing.T) {
	for _, v := range []cluster.Number{cluster.V1, cluster.V2} {
		s := crowded(t, v)
		txn := &Txn{If: []Compare{
			{Span: many, Field: FieldModRevision, Relation: Less, Number: manyKeys + 2},
			{Span: many, Field: FieldCreateRevision, Relation: Less | Greater},
			{Span: many, Field: FieldVersion, Relation: Equal, Number: 1},
			{Span: everything, Field: FieldLease, Relation: Equal},
		}}
		must(t, s, txn)
		trap(s)
		same(t, "succeeded", must(t, s, nest(txn)).Results[63].Results[63].Succeeded, true)
	}
}

func TestIndexedComparesAgreeWithAScan(t *testing.T) {
	const keys = 6000 // enough for three levels
	s, random, outcomes := New(), rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	must(t, s, &Grant{ID: -5, TTL: 100})
	for i := range keys {
		must(t, s, &Put{Key: manyKey(i)})
	}
	for step := range 3000 {
		from, at := random.IntN(keys), random.IntN(keys)
		switch random.IntN(40) {
		case 0:
			must(t, s, &Put{Key: manyKey(at), Lease: -5 * random.Int64N(2)})
		case 1:
			must(t, s, &Delete{Span: Span{manyKey(at), manyKey(at + 100)}})
		case 2:
			s.View()
		}
		c := Compare{
			Span: Span{manyKey(from), manyKey(from + random.IntN(keys))}, Field: measured[random.IntN(len(measured))],
			Relation: Relation(1 + random.IntN(7)), Number: []int64{0, 1, 2, int64(at), s.state.Revision() - random.Int64N(4)}[random.IntN(5)],
		}
		txn := &Txn{If: []Compare{c}}
		want, _, _ := s.Peek().Txn(txn)
		same(t, fmt.Sprintf("step %d, %+v", step, c), must(t, s, txn).Succeeded, want.Succeeded)
		outcomes[want.Succeeded]++
	}
	same(t, "both outcomes are common", min(outcomes[true], outcomes[false]) > 500, true)
}

// The least and the greatest lease among some keys say nothing of those in between.
func TestNotEqualFindsALeaseBetweenTheExtremes(t *testing.T) {
	const keys = 600
	s := New()
	for _, id := range []int64{-9, -5, 5, 9} {
		must(t, s, &Grant{ID: id, TTL: 100})
	}
	for i := range keys {
		must(t, s, &Put{Key: manyKey(i), Lease: []int64{-9, 9}[i%2]})
	}
	for _, id := range []int64{-5, 0, 5} {
		txn := &Txn{If: []Compare{{Span: many, Field: FieldLease, Relation: Less | Greater, Number: id}}}
		same(t, fmt.Sprint("no key has lease ", id), must(t, s, txn).Succeeded, true)
		must(t, s, &Put{Key: manyKey(keys / 2), Lease: id})
		same(t, fmt.Sprint("one key has lease ", id), must(t, s, txn).Succeeded, false)
	}
}

func TestWhatWouldCostTooMuchIsRefused(t *testing.T) {
	byValue := func(s Span) *Txn {
		return &Txn{If: []Compare{{Span: s, Field: FieldValue, Relation: Equal, Value: []byte("value")}}}
	}
	touches := &Txn{}
	old, s := crowded(t, cluster.V1), crowded(t, cluster.V2)
	for i := range 6 {
		p := &Put{Key: fmt.Append(nil, "big", i), Value: make([]byte, maxCopied/4)}
		must(t, old, p)
		must(t, s, p)
		touches.Then = append(touches.Then, &Put{Key: p.Key, IgnoreValue: true})
	}
	for want, op := range map[Error]Op{ErrComparesTooMuch: nest(byValue(Span{manyKey(0), manyKey(9)})), ErrCopiesTooMuch: touches} {
		refused(t, s, &Txn{Then: []Op{put("first", ""), op}}, want)
		same(t, "vetted", []any{NeedsVetting(op), old.Peek().Vet(op)}, []any{true, want})
		must(t, old, op)
		same(t, "excess", old.TakeExcess() > int64(len(Encode(op))), true)
	}
	same(t, "keys", s.Peek().Keys(), manyKeys+6)
	must(t, s, byValue(Span{manyKey(0), manyKey(maxCompared)}))
	must(t, s, &Txn{Then: touches.Then[:5]})
	same(t, "one pass at version 1", old.Peek().Vet(byValue(many)), nil)
	refused(t, s, &Renew{IDs: make([]int64, maxRenewed+1)}, ErrMalformed)
}

func TestAResultThatNobodyWantsIsNotBuilt(t *testing.T) {
	s := crowded(t, cluster.V1)
	cmd := machine.Command{Data: Encode(&Txn{Then: []Op{&Range{Span: many}}})}
	whole := s.Apply(cmd)
	result, built := s.ApplyWithin(cmd, len(whole))
	same(t, "with room", built && bytes.Equal(result, whole), true)
	_, built = s.ApplyWithin(cmd, len(whole)/4)
	same(t, "built with little room", built, false)
	trap(s)
	_, built = s.ApplyWithin(cmd, 0)
	same(t, "built with none", built, false)
}

func TestLightOperations(t *testing.T) {
	v := crowded(t, cluster.V1).Peek()
	for want, op := range map[bool]Op{
		true:  &Txn{Then: []Op{&Put{Key: manyKey(1), PrevKV: true}, &Delete{Span: many}}, Else: []Op{&Range{Span: Span{manyKey(0), manyKey(9)}}}},
		false: &Txn{Else: []Op{&Txn{Then: []Op{&Delete{Span: many, PrevKV: true}}}}},
	} {
		same(t, "light", v.Light(op), want)
	}
}

// A transaction may have thousands of ranges, and the limit on its reply counts only what they find.
func TestARangeTakesNoRoomForKeysThatCameLater(t *testing.T) {
	p := &proposer{Store: crowded(t, cluster.V2)}
	past := &Range{Span: many, Revision: 3}
	read, err := p.Peek().Range(past)
	same(t, "a read of the past", []any{err, len(read.KVs), cap(read.KVs) < 8}, []any{nil, 2, true})

	op := &Txn{Then: []Op{past}}
	outline, _ := apply(p.Store, op)
	built, err := p.reply(t, nil, op, outline)
	kvs := built.Results[0].KVs
	same(t, "a reply", []any{err, len(kvs), cap(kvs) < 8}, []any{nil, 2, true})
}

func TestAnOldVersionOfAHotKeyIsFoundBlockByBlock(t *testing.T) {
	const blocks = 6
	s, meter := New(), new(keytree.Meter)
	for range blocks * blockLen {
		must(t, s, put("hot", ""))
	}
	s.UseMeter(meter)
	same(t, "the revision found", s.state.get([]byte("hot"), 2).revision(), 2)
	if meter.Visits > blockLen*2+blocks*4 {
		t.Errorf("it took %d visits to go back %d blocks", meter.Visits, blocks)
	}
}

func TestAReplyThatIsTooLargeIsReadNoFurther(t *testing.T) {
	const valueSize = 4 << 20
	p, meter := newProposer(cluster.V2), new(keytree.Meter)
	p.UseMeter(meter)
	past := must(t, p.Store, put("big", strings.Repeat("x", valueSize))).Revision
	must(t, p.Store, put("big", "")) // so that each range visits history
	visits := func(ranges int) int {
		txn := &Txn{Then: slices.Repeat([]Op{&Range{Span: everything, Revision: past}}, ranges)}
		outline, _ := apply(p.Store, txn)
		meter.Visits = 0
		_, err := p.reply(t, nil, txn, outline)
		same(t, "error", err, ErrResultTooLarge)
		return meter.Visits
	}
	const tooMany = maxResultBytes/valueSize + 1
	same(t, "every range that is read counts", visits(tooMany) >= tooMany, true)
	same(t, "the visits for twice as many ranges", visits(2*tooMany), visits(tooMany))
}

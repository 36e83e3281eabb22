package store

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
	"github.com/synod/synod/internal/consensus/machine"
)

// The most that a byte of input may cost, in bytes allocated.
const (
	decodeFactor  = 320 // a Result of 2 bytes takes 96 in a list, which grows by quarters
	restoreFactor = 32
)

func seedRequests() []Request {
	return []Request{
		&Put{Key: []byte("b"), IgnoreValue: true, PrevKV: true}, &Range{Span: everything, Revision: 4, Limit: 1},
		&Txn{If: []Compare{{Span: key("b"), Field: FieldLease, Relation: Equal, Number: 7}}, Then: []Op{&Txn{Then: []Op{put("c", "")}}}},
		&Grant{TTL: 3}, &Renew{[]int64{7}}, &Revoke{7}, &Delete{everything, true}, &Compact{5}, &Tick{}, &SetAlarm{},
		&SetQuota{100}, &StartCheck{1, []Participant{{1, true}}}, &Report{Member: 1},
	}
}

func FuzzCommand(f *testing.F) {
	for _, req := range seedRequests() {
		f.Add(Encode(req))
	}
	for _, req := range accessCommands() {
		f.Add(Encode(req))
	}
	f.Add(Encode(&Txn{If: make([]Compare, 4096)}))
	f.Add(wire.AppendCount([]byte{kindRenew}, 1<<30))
	f.Fuzz(func(t *testing.T, data []byte) {
		var req Request
		var err error
		allocs.AtMost(t, decodeFactor, len(data), func() { req, err = Decode(data) })
		if err == nil && !bytes.Equal(Encode(req), data) {
			t.Fatalf("%+v has two encodings", req)
		}
		for _, s := range []*Store{sample(t), guarded()} {
			if _, err := DecodeResult(s.Apply(machine.Command{Data: data})); errors.Is(err, wire.ErrMalformed) {
				t.Fatal("the result cannot be decoded")
			}
			settle(s, time.Hour)
			restore(t, New(), snapshotOf(t, s.Peek()))
		}
	})
}

func FuzzResult(f *testing.F) {
	for _, req := range seedRequests() {
		f.Add(sample(f).Apply(machine.Command{Data: Encode(req)}))
	}
	f.Add(encodeResult(&Result{Results: make([]Result, 4096)}, 0))
	f.Fuzz(func(t *testing.T, data []byte) {
		var res Result
		var err error
		allocs.AtMost(t, decodeFactor, len(data), func() { res, err = DecodeResult(data) })
		if err == nil && !bytes.Equal(encodeResult(&res, 0), data) || errors.Is(err, ErrOutline) && !bytes.Equal(encodeResult(&res, ErrOutline), data) {
			t.Fatalf("%+v has two encodings", res)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add(snapshotOf(f, New().Peek()))
	f.Add(snapshotOf(f, sample(f).Peek()))
	f.Add(snapshotOf(f, guarded().Peek()))
	f.Add([]byte{snapshotFormat, 0xff, 0xff, 0xff, 0x7f}) // claims a record of 2 GiB
	f.Add(snapshotWithKey(f, 0, 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := newRig()
		var err error
		// The reader's buffer is a fixed cost, of about the helper's allowance.
		allocs.AtMost(t, restoreFactor, len(data)+bufferSize/restoreFactor, func() { err = r.Restore(bytes.NewReader(data)) })
		if err != nil {
			return
		}
		if !bytes.Equal(snapshotOf(t, r.Peek()), data) {
			t.Fatal("the state has two snapshots")
		}
		res, _ := r.Peek().Range(&Range{Span: everything}) // the present is never refused
		for _, kv := range res.KVs {
			if kv.Version < 1 || kv.CreateRevision < 1 {
				t.Fatalf("%+v is there, and a compare would take it for absent", kv)
			}
		}
		// Whatever is accepted must be safe to go on from.
		r.route()
		r.stream.Create(Watch{Span: everything, Start: max(1, r.state.history.compacted), PrevKV: true})
		for _, req := range seedRequests() {
			r.Apply(machine.Command{Data: Encode(req)})
			r.drain(1)
		}
		settle(r.Store, r.state.now+time.Hour)
	})
}

// Each revision reads as it did, however many changes lie between a key's versions. A byte of
// the script chooses one of four keys, and a power of two of puts to it.
func FuzzOldVersions(f *testing.F) {
	const keys, maxSteps, maxPuts = 4, 64, 1 << 17
	f.Add([]byte{0, 16*keys + 1, 1, 0, 10*keys + 2, 1}) // further apart than a skip can say
	f.Fuzz(func(t *testing.T, script []byte) {
		type moment struct {
			revision int64
			values   [keys]string
		}
		var past []moment
		s, now, puts := New(), moment{}, 0
		for step, b := range script[:min(len(script), maxSteps)] {
			k, count := b%keys, 1<<(b/keys%17)
			if puts += count; puts > maxPuts {
				break
			}
			now.values[k] = fmt.Sprint(step)
			txn := &Txn{Then: slices.Repeat([]Op{put(fmt.Sprint(k), now.values[k])}, min(count, 64))}
			for range count / len(txn.Then) {
				now.revision = must(t, s, txn).Revision
			}
			past = append(past, now)
		}
		for _, then := range past {
			var got [keys]string
			for _, kv := range must(t, s, &Range{Span: everything, Revision: then.revision}).KVs {
				got[kv.Key[0]-'0'] = string(kv.Value)
			}
			same(t, fmt.Sprint("revision ", then.revision), got, then.values)
		}
	})
}

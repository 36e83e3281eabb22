package apply

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
)

var sampleBatch = slices.Concat(bundle(1, 1, "", "x"), OpenSession{Origin: 2}.Encode(), bundle(2, 1, "id", "y"), bundle(3, 2, "id", "z"))

// emptyCommands is the batch that costs the most memory for its size.
var emptyCommands = Bundle{Origin: 1, Session: 1, Commands: make([]Command, MaxBundleCommands)}.Encode()

// worstFactor is what it costs: each command of two bytes takes 40 in memory and
// its result 32, in slices that grow.
const worstFactor = 128

func snapshotOf(t testing.TB, s *State) (meta, body []byte) {
	var b bytes.Buffer
	frozen := s.Freeze()
	if err := frozen.WriteBody(&b); err != nil {
		t.Fatal(err)
	}
	return frozen.EncodeMeta(), b.Bytes()
}

// Any batch leaves a state that goes on after a snapshot as it does without.
func FuzzBatch(f *testing.F) {
	f.Add(sampleBatch)
	f.Add(emptyCommands)
	f.Add(slices.Concat(sampleBatch, Signed{Item: bundle(4, 2, "", "signed")}.Encode()))
	f.Add(sampleBatch[:len(sampleBatch)-1])
	f.Fuzz(func(t *testing.T, batch []byte) {
		var again []byte
		add := func(item []byte) {
			if in := wire.NewReader(batch[min(len(again), len(batch)):]); in.Byte() == kindSigned {
				signed := readSigned(in)
				signed.Item = item
				item = signed.Encode()
			}
			again = append(again, item...)
		}
		err := new(Reader).Read(batch, func(o OpenSession) { add(o.Encode()) }, func(u Bundle) { add(u.Encode()) })
		if !bytes.HasPrefix(batch, again) || (err == nil) != (len(again) == len(batch)) {
			t.Fatalf("%x was read as %x, with error %v", batch, again, err)
		}
		if verdict := new(Reader).Check(batch); (verdict == nil) != bytes.Equal(again, batch) {
			t.Fatalf("%x was read as %x, and its check gave %v", batch, again, verdict)
		}

		s, restored := opened(), New(2, new(echo), pair)
		allocs.AtMost(t, worstFactor, len(batch), func() { s.next(0, batch) })
		meta, body := snapshotOf(t, s)
		if err := restored.Restore(meta, bytes.NewReader(body)); err != nil {
			t.Fatal(err)
		}
		s.next(1, batch)
		restored.next(1, batch)
		_, want := snapshotOf(t, s)
		if _, got := snapshotOf(t, restored); !bytes.Equal(got, want) {
			t.Fatalf("the restored state became %x, not %x", got, want)
		}
	})
}

func FuzzMeta(f *testing.F) {
	meta, _ := snapshotOf(f, opened())
	f.Add(meta)
	f.Fuzz(func(t *testing.T, meta []byte) {
		var frozen Frozen
		var err error
		allocs.AtMost(t, 2, len(meta), func() { frozen.Meta, err = ReadMeta(meta) })
		if err == nil && !bytes.Equal(frozen.EncodeMeta(), meta) {
			t.Fatalf("%x was accepted, but is encoded as %x", meta, frozen.EncodeMeta())
		}
	})
}

// Any body is either refused, or gives a state that runs.
func FuzzRestore(f *testing.F) {
	meta, _ := snapshotOf(f, opened())
	for _, batch := range [][]byte{nil, sampleBatch, emptyCommands} {
		s := opened()
		s.next(0, batch)
		_, body := snapshotOf(f, s)
		f.Add(body[8:len(body)-1], int64(0))
		f.Add(body[8:len(body)-1], int64(1<<40))
	}
	f.Fuzz(func(t *testing.T, tables []byte, sizeError int64) {
		body := slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(int64(len(tables))+sizeError)), tables, []byte{9})
		s := New(1, new(echo), pair)
		var err error
		allocs.AtMost(t, worstFactor, len(body), func() { err = s.Restore(meta, bytes.NewReader(body)) })
		if err != nil {
			return
		}
		if _, again := snapshotOf(t, s); !bytes.HasPrefix(body, again) {
			t.Fatalf("%x was accepted, but is encoded as %x", body, again)
		}
		s.next(1, sampleBatch)
		s.next(2*RequestIDLifetime, sampleBatch)
	})
}

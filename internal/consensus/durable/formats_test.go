package durable

import (
	"errors"
	"hash/crc32"
	"math"
	"testing"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestSamples(t *testing.T) {
	m := newMember(1)
	testkit.Must(t, m.boot(6, 0, 3))
	name := m.disk.Names()[0]
	golden.Check(t, "durable", formatVersion, golden.Set{
		"bookmark": m.db.bookmark, "void": mark{}.encode(), "name": []byte(name), "results": m.disk.Contents(name),
	})
	for _, set := range golden.Versions(t, "durable") {
		m := newMember(1)
		m.db, m.snapshot = database{"abcdef", set["bookmark"]}, 3
		testkit.Value(testkit.Value(m.disk.Create(string(set["name"]))).WriteAt(set["results"], 0))
		m.finish(t)
		testkit.Same(t, "what was applied", m.tape.applied, "ghij")
	}
}

func sealed(b []byte) machine.Bookmark { return le.AppendUint32(b, crc32.Checksum(b, castagnoli)) }

func TestABookmarkOfALaterReleaseIsNamedAsSuch(t *testing.T) {
	if _, err := decode(sealed(append(make([]byte, 8), formatVersion+1))); !errors.Is(err, version.ErrTooNew) {
		t.Errorf("got %v", err)
	}
}

func TestABookmarkIsNoLongerThanPromised(t *testing.T) {
	longest := mark{slot: math.MaxUint64, time: math.MaxInt64, results: extent{math.MaxUint64, math.MaxInt64, math.MaxUint32}}
	if b := longest.encode(); len(b) > 64 || b.Slot() != math.MaxUint64 {
		t.Errorf("it has %d bytes, and names slot %d", len(b), b.Slot())
	}
}

func FuzzBookmark(f *testing.F) {
	m := newMember(1)
	testkit.Must(f, m.boot(6, 0, 3))
	f.Add([]byte(m.db.bookmark[:len(m.db.bookmark)-sumSize]))
	f.Fuzz(func(t *testing.T, b []byte) {
		m := newMember(1)
		testkit.Must(t, m.boot(6, 0, 3))
		m.db.bookmark = sealed(b[:len(b):len(b)])
		if at, err := decode(m.db.bookmark); err == nil {
			again, _ := decode(at.encode())
			testkit.Same(t, "the mark, encoded again", again == at, true)
		}
		err := m.boot(9, 0)
		if err != nil && !errors.Is(err, ErrForeign) && !errors.Is(err, ErrDamaged) && !errors.Is(err, version.ErrTooNew) {
			t.Errorf("the error names no cause: %v", err)
		}
	})
}

package archive

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/sim/simdisk"
	_ "github.com/synod/synod/internal/testing/seeded"
)

func newDisk() *simdisk.Disk { return simdisk.New(rand.New(rand.NewPCG(1, 2))) }

func markAfter(content []byte) Prefix {
	a := New(nil)
	a.Append(content)
	return a.Prefix()
}

func TestAnArchiveIsItsBytesThroughFlushesAndResumes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file, _ := Open(newDisk(), "a")
		a, want := New(file), []byte{}
		for _, piece := range rapid.SliceOf(rapid.SliceOf(rapid.Byte())).Draw(t, "pieces") {
			a.Append(piece)
			want = append(want, piece...)
			if rapid.Bool().Draw(t, "flush") {
				flushErr, prefix := a.Flush(), a.Prefix()
				if prefix.Size > 0 {
					prefix = ReadPrefix(wire.NewReader(prefix.AppendTo(nil)))
				}
				a.Append([]byte("lost"))
				if err := errors.Join(flushErr, a.Flush(), a.Resume(prefix)); err != nil {
					t.Fatal(err)
				}
			}
			from := rapid.IntRange(0, len(want)).Draw(t, "from")
			got, err := io.ReadAll(io.NewSectionReader(a, int64(from), 1<<20))
			if err != nil || !bytes.Equal(got, want[from:]) || a.Prefix() != markAfter(want) {
				t.Fatalf("got %x, %v, want %x", got, err, want[from:])
			}
		}
	})
}

func TestOnlyTheRightTailIsGrafted(t *testing.T) {
	disk, whole := newDisk(), []byte("the start, and then the tail")
	from, to := markAfter(whole[:10]), markAfter(whole)
	file, _ := Open(disk, "a")
	_, _ = file.WriteAt(whole[:10], 0)
	for _, tail := range []string{" and then the tale", " and then", ""} {
		if err := Graft(file, bytes.NewReader([]byte(tail)), from, to); !errors.Is(err, ErrDamaged) || len(disk.Contents("a")) != 10 {
			t.Errorf("%q: %v, and the file holds %q", tail, err, disk.Contents("a"))
		}
	}
	err := Graft(file, bytes.NewReader(whole[10:]), from, to)
	if disk.PowerCut(); err != nil || !bytes.Equal(disk.Contents("a"), whole) {
		t.Errorf("%v, and the file holds %q", err, disk.Contents("a"))
	}
}

func TestAFileThatIsShortMissingOrZeroedIsDamaged(t *testing.T) {
	text, zeros := bytes.Repeat([]byte("x"), 100), make([]byte, 100)
	for name, c := range map[string]struct {
		marked, found []byte
		want          error
	}{
		"missing":             {text, nil, ErrDamaged},
		"short":               {text, text[:99], ErrDamaged},
		"zeroed":              {text, zeros, ErrDamaged},
		"zeroed at its end":   {text, slices.Concat(text[:60], zeros), ErrDamaged},
		"longer":              {text, slices.Concat(text, zeros), nil},
		"its own zeros":       {slices.Concat(text, zeros), slices.Concat(text, zeros), nil},
		"missing, and unused": {nil, nil, nil},
	} {
		disk := newDisk()
		if c.found != nil {
			file, _ := Open(disk, "a")
			_, _ = file.WriteAt(c.found, 0)
		}
		if err := Check(disk, "a", markAfter(c.marked)); !errors.Is(err, c.want) || c.found == nil && len(disk.Names()) > 0 {
			t.Errorf("%s: got %v and the files %v", name, err, disk.Names())
		}
	}
}

package simdisk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/testing/testkit"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

var must = testkit.Must

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func write(file process.File, text string, offset int64) error {
	_, err := file.WriteAt([]byte(text), offset)
	return err
}

// withFile returns a disk that durably holds the file "f".
func withFile(t testing.TB, seed int, text string) (*Disk, process.File) {
	d := New(seeded(seed))
	file, err := d.Create("f")
	must(t, err)
	must(t, errors.Join(write(file, text, 0), file.Sync(), d.SyncDir()))
	return d, file
}

// wantOutcomes checks that, over many seeds, run gives just these outcomes.
func wantOutcomes(t *testing.T, run func(seed int) string, want ...string) {
	t.Helper()
	seen := map[string]bool{}
	for seed := range 3000 {
		seen[run(seed)] = true
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Fatalf("got outcomes %q, want %q", got, want)
	}
}

func describe(d *Disk) string {
	var files []string
	for _, name := range d.Names() {
		files = append(files, fmt.Sprintf("%s=%s", name, d.Contents(name)))
	}
	return strings.Join(files, " ")
}

func TestPowerCutKeepsAnySubsetOfSectors(t *testing.T) {
	wantOutcomes(t, func(seed int) string {
		d, file := withFile(t, seed, strings.Repeat(".", 3*sectorSize))
		must(t, errors.Join(write(file, "a", 0), write(file, "b", sectorSize), write(file, "c", 2*sectorSize)))
		d.PowerCut()
		return strings.ReplaceAll(string(d.Contents("f")), ".", "")
	}, "", "a", "b", "c", "ab", "ac", "bc", "abc")
}

func TestTearsTouchOnlyChangedBytes(t *testing.T) {
	wantOutcomes(t, func(seed int) string {
		d, file := withFile(t, seed, "<..>")
		must(t, write(file, "ab", 1))
		d.PowerCut()
		return string(d.Contents("f"))
	}, "<..>", "<a.>", "<.b>", "<ab>")
}

func TestAnyVersionOfASectorMaySurvive(t *testing.T) {
	wantOutcomes(t, func(seed int) string {
		d, file := withFile(t, seed, "0")
		must(t, errors.Join(write(file, "1", 0), write(file, "2", 0)))
		d.PowerCut()
		return string(d.Contents("f"))
	}, "0", "1", "2")
}

func TestGrowthMaySurviveWithoutItsData(t *testing.T) {
	wantOutcomes(t, func(seed int) string {
		d, file := withFile(t, seed, "a")
		must(t, write(file, "b", 1))
		d.PowerCut()
		return string(d.Contents("f"))
	}, "a", "a\x00", "ab")
}

func TestRenamesAreAtomic(t *testing.T) {
	replace := func(seed int) *Disk {
		d, _ := withFile(t, seed, "old")
		file, err := d.Create("tmp")
		must(t, err)
		must(t, errors.Join(write(file, "new", 0), file.Sync(), d.Rename("tmp", "f")))
		return d
	}
	wantOutcomes(t, func(seed int) string {
		d := replace(seed)
		d.PowerCut()
		return describe(d)
	}, "f=old", "f=old tmp=new", "f=new")
	wantOutcomes(t, func(seed int) string {
		d := replace(seed)
		must(t, d.SyncDir())
		d.PowerCut()
		return describe(d)
	}, "f=new")
	wantOutcomes(t, func(seed int) string {
		d, _ := withFile(t, seed, "x")
		must(t, errors.Join(d.Rename("f", "g"), d.Rename("g", "h"), d.Remove("h")))
		d.PowerCut()
		return describe(d)
	}, "f=x", "g=x", "h=x", "")
}

func TestFailedSyncLeavesTheCacheLying(t *testing.T) {
	run := func(rewrite bool) func(int) string {
		return func(seed int) string {
			d, file := withFile(t, seed, "0")
			must(t, write(file, "1", 0))
			d.FailSyncAfter(0)
			wantError(t, file.Sync(), ErrIO)
			if rewrite {
				must(t, write(file, "1", 0))
			}
			must(t, file.Sync())
			d.Crash()
			cached := string(d.Contents("f"))
			d.PowerCut()
			return cached + string(d.Contents("f"))
		}
	}
	wantOutcomes(t, run(false), "10", "11")
	wantOutcomes(t, run(true), "11")
}

func TestDieAfter(t *testing.T) {
	wantOutcomes(t, func(seed int) string {
		d, file := withFile(t, seed, "")
		d.DieAfter(1)
		must(t, write(file, "a", 0))
		wantError(t, write(file, "bc", 1), ErrCrashed)
		wantError(t, write(file, "x", 0), ErrCrashed)
		wantError(t, d.Remove("f"), ErrCrashed)
		if !d.Dead() {
			t.Fatal("the process should be dead")
		}
		d.Crash()
		wantError(t, file.Sync(), ErrCrashed)
		must(t, d.SyncDir())
		return describe(d)
	}, "f=a", "f=ab", "f=abc")
}

func TestFullDisk(t *testing.T) {
	d, file := withFile(t, 0, "ab")
	d.SetCapacity(4)
	wantError(t, write(file, "cdef", 2), ErrFull)
	must(t, write(file, "A", 0))
	if got := describe(d); got != "f=Abcd" || d.Used() != 4 {
		t.Fatalf("got %q in %d bytes", got, d.Used())
	}
	_, err := d.Create("g")
	wantError(t, err, ErrFull)
	must(t, d.Remove("f"))
	file, err = d.Create("g")
	must(t, err)
	d.SetCapacity(0)
	d.SetFull(true)
	wantError(t, write(file, "x", 0), ErrFull)
	d.SetFull(false)
	must(t, write(file, "0123456789", 0))
}

func TestRotCutAndWipe(t *testing.T) {
	d, _ := withFile(t, 0, "abcd")
	must(t, errors.Join(d.Rot("f", 1), d.Cut("f", 3)))
	wantError(t, d.Rot("f", 3), fs.ErrInvalid)
	d.PowerCut()
	if got := d.Contents("f"); len(got) != 3 || got[0] != 'a' || got[1] == 'b' || got[2] != 'c' {
		t.Fatalf("got %q", got)
	}
	before := d.Contents("f")
	offset, err := d.RotAnywhere("f")
	if err != nil || d.Contents("f")[offset] == before[offset] {
		t.Fatalf("no rot at %d: %v", offset, err)
	}
	d.Wipe()
	d.PowerCut()
	_, err = d.Open("f")
	wantError(t, err, fs.ErrNotExist)
}

func TestHandles(t *testing.T) {
	d, file := withFile(t, 0, "abc")
	must(t, d.Remove("f"))
	b := make([]byte, 4)
	n, err := file.ReadAt(b, 1)
	wantError(t, err, io.EOF)
	if string(b[:n]) != "bc" || d.Handles() != 1 {
		t.Fatalf("read %q with %d handles", b[:n], d.Handles())
	}
	must(t, file.Close())
	wantError(t, file.Sync(), fs.ErrClosed)
}

func TestClonesAreIndependentAndDeterministic(t *testing.T) {
	d := New(seeded(0))
	for i := range 20 {
		file, err := d.Create(fmt.Sprint(i))
		must(t, err)
		must(t, write(file, strings.Repeat("x", 3*sectorSize), 0))
	}
	before := describe(d)
	for seed := range 50 {
		a, b := d.Clone(seeded(seed)), d.Clone(seeded(seed))
		a.PowerCut()
		b.PowerCut()
		if describe(a) != describe(b) || describe(d) != before {
			t.Fatalf("seed %d: the clones differ, or the original changed", seed)
		}
	}
}

func BenchmarkWriteAndSync(b *testing.B) {
	const size = 16 << 20
	_, file := withFile(b, 0, strings.Repeat(".", size))
	p := bytes.Repeat([]byte("x"), 128)
	for offset := int64(0); b.Loop(); offset = (offset + 128) % size {
		if _, err := file.WriteAt(p, offset); err != nil || file.Sync() != nil {
			b.Fatal("write or sync failed")
		}
	}
}

package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

const name = "snapshot"

func newDisk(seed int) *simdisk.Disk { return simdisk.New(rand.New(rand.NewPCG(uint64(seed), 0))) }

var must = testkit.Must

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
}

// careless writes the body in pieces, and hides any error.
func careless(body []byte, piece int) func(io.Writer) error {
	return func(w io.Writer) error {
		for part := range slices.Chunk(body, piece) {
			_, _ = w.Write(part)
		}
		return nil
	}
}

func encode(t testing.TB, meta, body []byte) []byte {
	disk := newDisk(0)
	_, err := Write(disk, name, meta, careless(body, 1000))
	must(t, err)
	return disk.Contents(name)
}

func holding(t testing.TB, contents []byte) *simdisk.Disk {
	disk := newDisk(0)
	file, err := disk.Create(name)
	must(t, err)
	_, err = file.WriteAt(contents, 0)
	must(t, errors.Join(err, file.Close()))
	return disk
}

// readAll hides any error of the body's reader.
func readAll(disk *simdisk.Disk) (meta, body []byte, info Info, err error) {
	info, err = Read(disk, name, func(m []byte, r io.Reader) error {
		if b, err := r.(io.ByteReader).ReadByte(); err == nil {
			rest, _ := io.ReadAll(r)
			body = append([]byte{b}, rest...)
		}
		meta = m
		return nil
	})
	return meta, body, info, err
}

func readNothing([]byte, io.Reader) error { return nil }

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRoundTripIsDurableAndCanonical(t *testing.T) {
	for _, metaSize := range []int{0, 5, MaxMeta} {
		for _, bodySize := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, 3 * chunkSize} {
			meta, body := bytes.Repeat([]byte("m"), metaSize), noise(bodySize)
			disk := newDisk(bodySize)
			written, err := Write(disk, name, meta, careless(body, 1<<20))
			must(t, errors.Join(err, disk.SyncDir()))
			disk.PowerCut()
			gotMeta, gotBody, read, err := readAll(disk)
			must(t, err)
			verified, err := Read(disk, name, readNothing)
			must(t, err)
			want := Info{disk.Used(), sha256.Sum256(slices.Concat(le.AppendUint64(nil, uint64(metaSize)), meta, body))}
			if !bytes.Equal(gotMeta, meta) || !bytes.Equal(gotBody, body) || written != want || read != want || verified != want {
				t.Errorf("meta %d, body %d: the contents or the info came back wrong", metaSize, bodySize)
			}
			if !bytes.Equal(disk.Contents(name), encode(t, meta, body)) || disk.Handles() > 0 {
				t.Errorf("meta %d, body %d: the file depends on the writes, or was left open", metaSize, bodySize)
			}
		}
	}
}

func wantDamage(t *testing.T, disk *simdisk.Disk, body []byte) {
	t.Helper()
	_, got, _, swallowed := readAll(disk)
	_, unread := Read(disk, name, readNothing)
	_, replaced := Read(disk, name, func(_ []byte, r io.Reader) error {
		_, _ = io.Copy(io.Discard, r)
		return errors.New("the state is malformed")
	})
	for _, err := range []error{swallowed, unread, replaced} {
		if !errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v, want damage", err)
		}
	}
	if !bytes.HasPrefix(body, got) {
		t.Fatal("the reader was given bad bytes")
	}
}

func TestEveryChangeIsDamage(t *testing.T) {
	body := noise(100)
	good := encode(t, []byte("meta"), body)
	for offset := range good {
		wantDamage(t, holding(t, good[:offset]), body)
		for bit := range 8 {
			bad := bytes.Clone(good)
			bad[offset] ^= 1 << bit
			wantDamage(t, holding(t, bad), body)
		}
	}
	wantDamage(t, holding(t, append(good, 0)), body)
}

func TestMisplacedChunksAreDamage(t *testing.T) {
	body := noise(2 * chunkSize)
	good := encode(t, nil, body)
	const start, stored = headerSize + lengthSize + sumSize, lengthSize + chunkSize + sumSize
	head, first, second, trailer := good[:start], good[start:][:stored], good[start+stored:][:stored], good[start+2*stored:]
	wantDamage(t, holding(t, slices.Concat(head, second, first, trailer)), body)
	wantDamage(t, holding(t, slices.Concat(head, first, first, trailer)), body)
	wantDamage(t, holding(t, slices.Concat(head, first, trailer)), body)
}

// forge builds a file of any chunks, with good checksums.
func forge(chunks ...[]byte) []byte {
	w := writer{buffer: appendHeader(nil, formatVersion)}
	for _, chunk := range chunks {
		w.beginChunk()
		w.buffer = append(w.buffer, chunk...)
		w.endChunk()
	}
	return w.buffer
}

func TestGoodChecksumsAreNotEnough(t *testing.T) {
	body := []byte("ab")
	digest := sha256.Sum256(append(make([]byte, 8), body...))
	_, err := Read(holding(t, forge(nil, body, nil, digest[:])), name, readNothing)
	must(t, err)
	wantDamage(t, holding(t, forge(nil, body, nil, make([]byte, sha256.Size))), body)
	wantDamage(t, holding(t, forge(nil, body[:1], body[1:], nil, digest[:])), body)
}

func TestOtherFailuresAreNotDamage(t *testing.T) {
	want := func(err, target error) {
		t.Helper()
		if !errors.Is(err, target) || errors.Is(err, ErrDamaged) {
			t.Fatalf("got %v, want %v", err, target)
		}
	}
	good, stop := encode(t, nil, noise(10)), errors.New("stop")
	_, err := Read(newDisk(0), name, readNothing)
	want(err, fs.ErrNotExist)
	_, err = Read(holding(t, appendHeader(nil, formatVersion+1)), name, readNothing)
	want(err, ErrVersion)
	_, err = Read(holding(t, good), name, func([]byte, io.Reader) error { return stop })
	want(err, stop)
	_, err = Write(newDisk(0), name, nil, func(io.Writer) error { return stop })
	want(err, stop)
	for point := 0; ; point++ {
		disk := holding(t, good)
		disk.DieAfter(point)
		if _, _, _, err = readAll(disk); !disk.Dead() {
			break
		}
		want(err, simdisk.ErrCrashed)
	}
	if _, err := Write(newDisk(0), name, make([]byte, MaxMeta+1), careless(nil, 1)); err == nil {
		t.Fatal("an oversized meta was accepted")
	}
}

func TestAFailedWriteIsReportedAndRemoved(t *testing.T) {
	full, failing := newDisk(0), newDisk(0)
	full.SetCapacity(chunkSize)
	failing.FailSyncAfter(1) // there is a second sync only if one came on the way
	for _, c := range []struct {
		disk *simdisk.Disk
		want error
	}{{full, simdisk.ErrFull}, {failing, simdisk.ErrIO}} {
		_, err := Write(c.disk, name, nil, careless(noise(syncInterval+chunkSize), 1000))
		if !errors.Is(err, c.want) || len(c.disk.Names()) > 0 {
			t.Errorf("got %v and files %v, want %v and none", err, c.disk.Names(), c.want)
		}
	}
}

func TestACrashLeavesAllOrDamage(t *testing.T) {
	body := noise(2000)
	for seed := range 300 {
		disk := newDisk(seed)
		disk.DieAfter(seed % 3)
		if _, err := Write(disk, name, nil, careless(body, 100)); !errors.Is(err, simdisk.ErrCrashed) {
			t.Fatalf("seed %d: got %v", seed, err)
		}
		disk.PowerCut()
		_, got, _, err := readAll(disk)
		if whole := err == nil && bytes.Equal(got, body); !whole && !errors.Is(err, ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("seed %d: got %d bytes and error %v", seed, len(got), err)
		}
	}
}

func TestSmallSnapshotsTakeLittleMemory(t *testing.T) {
	const runs = 100
	disk, body := newDisk(0), noise(200)
	used := allocated(func() {
		for range runs {
			_, err := Write(disk, name, []byte("meta"), careless(body, 10))
			must(t, err)
			_, err = Read(disk, name, readNothing)
			must(t, err)
		}
	})
	if used/runs > 8<<10 {
		t.Fatalf("a write and a read allocate %d bytes", used/runs)
	}
}

// FuzzRead checks that the only files accepted are those that Write makes.
func FuzzRead(f *testing.F) {
	f.Add(encode(f, []byte("meta"), []byte("body")))
	f.Add(encode(f, nil, nil))
	f.Add(le.AppendUint32(forge(), MaxMeta))
	f.Add(le.AppendUint32(forge(nil), chunkSize))
	f.Fuzz(func(t *testing.T, data []byte) {
		disk := holding(t, data)
		var meta, body []byte
		var err error
		if used := allocated(func() { meta, body, _, err = readAll(disk) }); used > uint64(16*len(data)+128<<10) {
			t.Fatalf("allocated %d bytes for an input of %d", used, len(data))
		}
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrVersion) {
			return
		}
		if err != nil || !bytes.Equal(encode(t, meta, body), data) {
			t.Fatalf("accepted a file that Write would not make: %v", err)
		}
	})
}

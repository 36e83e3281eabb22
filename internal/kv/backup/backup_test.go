package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/store"
	_ "github.com/synod/synod/internal/testing/seeded"
	"github.com/synod/synod/internal/testing/testkit"
)

var must = testkit.Must

func storeWith(values ...string) *store.Store {
	s := store.New()
	for i, value := range values {
		s.Apply(machine.Command{Data: store.Encode(&store.Put{Key: fmt.Append(nil, "k", i%3), Value: []byte(value)})})
	}
	return s
}

func backupOf(t testkit.Failer, s *store.Store, from Origin) []byte {
	var file bytes.Buffer
	b := Of(s.View(), from)
	if must(t, b.Write(&file)); int64(file.Len()) != b.Size() {
		t.Fatal("it has ", file.Len(), " bytes, and promised ", b.Size())
	}
	return file.Bytes()
}

// loader returns a function that loads bytes by way of a file.
func loader(t *testing.T) func([]byte, Options) (Contents, error) {
	path := filepath.Join(t.TempDir(), "file")
	return func(content []byte, o Options) (Contents, error) {
		must(t, os.WriteFile(path, content, 0o600))
		return Load(path, o)
	}
}

func withChecksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return slices.Concat(content, sum[:])
}

func TestABackupOfAnyLengthComesBackWhole(t *testing.T) {
	load, from := loader(t), Origin{Cluster: 7, Taken: time.Unix(1e9, 0).UTC(), Unconfirmed: true}
	for length := range blockSize + 1 {
		file := backupOf(t, storeWith("a", "b", "c", strings.Repeat("d", length)), from)
		c, err := load(file, Options{})
		if must(t, err); c.Origin != from || c.Revision != 5 || !bytes.Equal(backupOf(t, c.Store, from), file) {
			t.Fatalf("with %d bytes it came back as %+v", length, c)
		}
		if len(file)%512 != 32 || !bytes.Equal(file, withChecksum(file[:len(file)-32])) {
			t.Fatalf("with %d bytes it is not in etcd's frame", length)
		}
	}
}

func refused(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, ErrForeign) }

func TestABackupThatIsCutOrAlteredAnywhereIsRefused(t *testing.T) {
	load, file := loader(t), backupOf(t, storeWith("a", strings.Repeat("b", 600)), Origin{})
	for at := range file {
		altered := bytes.Clone(file)
		altered[at] ^= 1 << (at % 8)
		for how, content := range map[string][]byte{
			"cut": file[:at], "altered": altered, "lengthened": slices.Concat(file, make([]byte, at+1)),
		} {
			if _, err := load(content, Options{Unchecked: true}); !refused(err) {
				t.Fatalf("%s at byte %d, it gave %v", how, at, err)
			}
		}
	}
}

func TestALargeBackupWithAnyStretchReplacedIsRefused(t *testing.T) {
	load, file := loader(t), backupOf(t, storeWith(slices.Repeat([]string{strings.Repeat("v", 1000)}, 200)...), Origin{})
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(file)).Draw(t, "from")
		to := min(from+rapid.SampledFrom([]int{0, 1, blockSize, 4096, len(file)}).Draw(t, "length"), len(file))
		with := bytes.Repeat([]byte{rapid.Byte().Draw(t, "with")}, rapid.SampledFrom([]int{0, 1, blockSize, to - from}).Draw(t, "times"))
		content := slices.Concat(file[:from], with, file[to:])
		if _, err := load(content, Options{}); !refused(err) && !bytes.Equal(content, file) {
			t.Fatalf("it gave %v", err)
		}
	})
}

func TestWhatIsNoBackupOfThisReleaseIsNamed(t *testing.T) {
	load, later := loader(t), backupOf(t, storeWith("a"), Origin{})
	later[len(magic)] = formatVersion + 1
	for want, content := range map[string][]byte{
		"later release": withChecksum(later[:len(later)-32]), "empty": nil, "gzip": []byte("\x1f\x8b\x08"), "neither": []byte("key,value\n"),
	} {
		if _, err := load(content, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Load(t.TempDir(), Options{}); err == nil || !strings.Contains(err.Error(), "regular file") {
		t.Errorf("a directory gave %v", err)
	}
}

func TestSaveNamesOnlyAWholeBackupAndReplacesNothingElse(t *testing.T) {
	dir, good := t.TempDir(), backupOf(t, storeWith("a"), Origin{})
	path, errBroken := filepath.Join(dir, "backup"), errors.New("the connection broke")
	save := func(content []byte, failure error) error {
		_, err := Save(path, SaveOptions{AllowStale: true}, func(w io.Writer) error {
			_, err := w.Write(content)
			return errors.Join(err, failure)
		})
		return err
	}
	holds := func(want []byte) {
		t.Helper()
		entries, _ := os.ReadDir(dir)
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) || len(entries) != 1 {
			t.Fatalf("the directory holds %v, and the file has %d bytes, not %d", entries, len(got), len(want))
		}
	}
	must(t, save(backupOf(t, storeWith("old"), Origin{}), nil))
	must(t, save(good, nil))
	if stat, err := os.Stat(path); err != nil || stat.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the file is %v, %v", stat, err)
	}
	if cut, broken := save(good[:100], nil), save(good, errBroken); !errors.Is(cut, ErrDamaged) || !errors.Is(broken, errBroken) {
		t.Errorf("the failures are %v and %v", cut, broken)
	}
	holds(good)
	for _, precious := range [][]byte{[]byte("notes"), etcdDatabase(t, 1)} {
		if must(t, os.WriteFile(path, precious, 0o600)); save(good, nil) == nil {
			t.Error("it replaced a file that is no backup")
		}
		holds(precious)
	}
}

func TestProgressCanEndALoad(t *testing.T) {
	load, errEnough := loader(t), errors.New("enough")
	for _, content := range [][]byte{backupOf(t, storeWith("a"), Origin{}), withChecksum(etcdDatabase(t, 1))} {
		for _, last := range []string{"verifying", "loading"} {
			_, err := load(content, Options{Progress: func(stage string, _, _ int64) error {
				return map[string]error{last: errEnough}[stage]
			}})
			if !errors.Is(err, errEnough) || errors.Is(err, ErrDamaged) {
				t.Errorf("ended while %s, it gave %v", last, err)
			}
		}
	}
}

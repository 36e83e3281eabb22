package host

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
)

func openDir(t *testing.T, path string) *Dir {
	t.Helper()
	dir, err := OpenDir(path)
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	return dir
}

func write(t *testing.T, disk process.Disk, name, content string) process.File {
	t.Helper()
	f, err := disk.Create(name)
	must(t, err)
	_, err = f.WriteAt([]byte(content), 0)
	must(t, errors.Join(err, f.Sync()))
	return f
}

func expectContent(t *testing.T, f process.File, want string) {
	t.Helper()
	size, err := f.Size()
	must(t, err)
	got := make([]byte, size)
	_, err = f.ReadAt(got, 0)
	if err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func openJobDisk(t *testing.T) *jobDisk {
	disk := newJobDisk(openDir(t, t.TempDir()), slog.New(slog.DiscardHandler))
	t.Cleanup(disk.close)
	return disk
}

func TestDirIsADisk(t *testing.T) {
	disk := openJobDisk(t)
	old := write(t, disk, "b", "the old content")
	expectContent(t, write(t, disk, "b", "new"), "new")
	expectContent(t, old, "the old content")
	must(t, write(t, disk, "c", "moved").Close())
	write(t, disk, "a", "replaced")
	write(t, disk, "d", "removed")
	must(t, errors.Join(disk.Rename("c", "a"), disk.Remove("d"), disk.SyncDir()))
	moved, err := disk.Open("a")
	must(t, err)
	expectContent(t, moved, "moved")
	if names, err := disk.List(); err != nil || !slices.Equal(names, []string{"a", "b"}) {
		t.Fatalf("List gives %v, %v", names, err)
	}
	_, openErr := disk.Open("d")
	for _, err := range []error{openErr, disk.Remove("d"), disk.Rename("d", "e")} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a missing file gives %v", err)
		}
	}
}

func TestEvictingLosesNothing(t *testing.T) {
	content := strings.Repeat("synced ", 10_000)
	f := write(t, openJobDisk(t), "a", content)
	must(t, errOf(f.WriteAt([]byte("and not"), int64(len(content)))))
	f.Evict(0, 1<<20)
	expectContent(t, f, content+"and not")
}

func TestAStoppedDiskDoesNothingButClose(t *testing.T) {
	disk := openJobDisk(t)
	f := write(t, disk, "a", "x")
	disk.stopped.Store(true)
	for i, err := range []error{
		errOf(disk.List()), errOf(disk.Create("b")), errOf(disk.Open("a")), disk.Rename("a", "b"), disk.Remove("a"), disk.SyncDir(),
		errOf(f.ReadAt(nil, 0)), errOf(f.WriteAt(nil, 0)), errOf(f.Size()), f.Sync(),
	} {
		if !errors.Is(err, ErrStopped) {
			t.Errorf("operation %d gives %v", i, err)
		}
	}
	must(t, f.Close())
}

func errOf[T any](_ T, err error) error { return err }

func TestDirIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "parent", "data")
	dir := openDir(t, path)
	write(t, dir, "a", "x")
	if _, err := dir.Create("../outside"); err == nil {
		t.Error("made a file outside the directory")
	}
	for name, want := range map[string]fs.FileMode{"..": 0o700, ".": 0o700, "a": 0o600, lockName: 0o600} {
		info, err := os.Stat(filepath.Join(path, name))
		must(t, err)
		if got := info.Mode().Perm(); got != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestDirIsLockedUntilClosed(t *testing.T) {
	path := t.TempDir()
	dir, err := OpenDir(path)
	must(t, err)
	f := write(t, dir, "a", "x")
	if _, err := OpenDir(path); err == nil || !strings.Contains(err.Error(), "is locked by a running member") {
		t.Fatalf("a second OpenDir gives %v", err)
	}
	must(t, dir.Close())
	if _, err := f.WriteAt([]byte("late"), 0); !errors.Is(err, fs.ErrClosed) {
		t.Fatalf("a write after Close gives %v", err)
	}
	openDir(t, path)
}

func TestFileInPlaceOfDir(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, nil, 0o600))
	for _, path := range []string{path, filepath.Join(path, "below")} {
		if _, err := OpenDir(path); err == nil || !strings.Contains(err.Error(), "as a data directory (") {
			t.Errorf("OpenDir(%q) gives %v", path, err)
		}
	}
}

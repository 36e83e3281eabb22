package backup

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestASaveNeverSetsABackupBack(t *testing.T) {
	ours, stale, other := Origin{Cluster: 1}, Origin{Cluster: 1, Unconfirmed: true}, Origin{Cluster: 2}
	kept := backupOf(t, storeWith("a", "b"), ours)
	for name, c := range map[string]struct {
		old, next []byte
		replaces  bool
	}{
		"later":                    {kept, backupOf(t, storeWith("a", "b", "c"), ours), true},
		"stale, but later":         {kept, backupOf(t, storeWith("a", "b", "c"), stale), true},
		"stale and earlier":        {kept, backupOf(t, storeWith("a"), stale), false},
		"rolled back":              {kept, backupOf(t, storeWith("a"), ours), false},
		"another cluster":          {kept, backupOf(t, storeWith("a"), other), true},
		"another cluster's, stale": {kept, backupOf(t, storeWith("a"), Origin{Cluster: 2, Unconfirmed: true}), false},
		"a wiped cluster":          {kept, backupOf(t, storeWith(), other), false},
		"in place of a cut file":   {kept[:len(kept)-1], backupOf(t, storeWith("a"), stale), true},
	} {
		path := filepath.Join(t.TempDir(), "backup")
		must(t, os.WriteFile(path, c.old, 0o600))
		_, failure := Save(path, SaveOptions{AllowStale: true}, writing(c.next))
		now, err := os.ReadFile(path)
		if must(t, err); (failure == nil) != c.replaces || !bytes.Equal(now, map[bool][]byte{true: c.next, false: c.old}[c.replaces]) {
			t.Errorf("%s: the save gave %v, and left %d bytes", name, failure, len(now))
		}
	}
}

// A member of the release before sends a stale backup unasked.
func TestAStaleBackupIsSavedOnlyIfAskedFor(t *testing.T) {
	dir := t.TempDir()
	_, failure := Save(filepath.Join(dir, "backup"), SaveOptions{}, writing(backupOf(t, storeWith("a"), Origin{Unconfirmed: true})))
	left, err := os.ReadDir(dir)
	if must(t, err); !errors.Is(failure, ErrStale) || len(left) > 0 {
		t.Errorf("it gave %v, and left %v", failure, left)
	}
}

func writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

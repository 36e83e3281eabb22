package manager

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/topology/wiring"
)

// contentsOf returns the files of a directory that hold anything.
func contentsOf(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if testkit.Must(t, err); len(content) > 0 {
			files[entry.Name()] = string(content)
		}
	}
	return files
}

func TestDamagedAssignmentsAreRefusedAndLeftAlone(t *testing.T) {
	ctx, sound, plan := testkit.Bounded(t), t.TempDir(), wiring.Plan{Arity: 2}
	r, err := openStore(ctx, sound, plan)
	testkit.Must(t, err)
	testkit.Must(t, r.apply(ctx, wiring.Join("token", "a:1", "a")), r.close())
	for name, content := range contentsOf(t, sound) {
		for what, harm := range map[string]func(file string) error{
			"missing":                os.Remove,
			"empty":                  func(file string) error { return os.Truncate(file, 0) },
			"zeroed":                 func(file string) error { return zeroFrom(file, 0, len(content)) },
			"zeroed after its start": func(file string) error { return zeroFrom(file, min(512, len(content)/2), len(content)) },
		} {
			dir := t.TempDir()
			testkit.Must(t, os.CopyFS(dir, os.DirFS(sound)), harm(filepath.Join(dir, name)))
			before := contentsOf(t, dir)
			r, err := openStore(ctx, dir, plan)
			if err == nil {
				testkit.Must(t, r.close())
			}
			if !errors.Is(err, synod.ErrDamaged) || !maps.Equal(contentsOf(t, dir), before) {
				t.Errorf("with %s %s, want damage and no change; got %v", name, what, err)
			}
		}
	}
}

func zeroFrom(file string, from, size int) error {
	return errors.Join(os.Truncate(file, int64(from)), os.Truncate(file, int64(size)))
}

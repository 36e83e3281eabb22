// Package golden holds every stored and transmitted format to the bytes that were
// recorded for its version. It is for tests.
//
// A format's test encodes fixed inputs, and gives the results to [Check]. "make samples"
// records those of the versions that have not been released. The files that a release
// has written are listed with their hashes in released.sha256, which no program writes.
// Such a file is never recorded again, and a test fails if it is changed or removed.
//
// So a change to the bytes of a released format can pass only under a new version.
//
//rules:class free
package golden

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // for the list of released files
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

// releasedList is as sha256sum prints it, in the module's root.
//
//go:embed released.sha256
var releasedList string

// A Set holds one version's samples, by names that have no tab or newline.
type Set map[string][]byte

// Check fails the test unless today's samples of a format are those recorded for the version.
func Check(t *testing.T, format string, version int, today Set) {
	t.Helper()
	if err := moduleShelf(t).check(format, version, today); err != nil {
		t.Error(err)
	}
}

// Versions returns every recorded version of a format, oldest first, for a test that reads them.
func Versions(t *testing.T, format string) []Set {
	t.Helper()
	var sets []Set
	for s := moduleShelf(t); ; {
		set, err := s.load(fileOf(format, len(sets)+1))
		if errors.Is(err, fs.ErrNotExist) && len(sets) > 0 {
			return sets
		}
		testkit.Must(t, err)
		sets = append(sets, set)
	}
}

// Recording reports whether the tests were run in order to record samples.
func Recording() bool { return os.Getenv("SYNOD_RECORD_SAMPLES") != "" }

// Released reports whether a file, named from the module's root, is a release's sample.
func Released(t *testing.T, file string) bool {
	t.Helper()
	return moduleShelf(t).released[file] != ""
}

// Record writes a sample that is a file of its own. It fails if that has been released.
func Record(t *testing.T, file string, content []byte) {
	t.Helper()
	testkit.Must(t, moduleShelf(t).record(file, content))
}

// A shelf is the samples of one module.
type shelf struct {
	root      string
	released  map[string]string // each file's hash
	recording bool
}

func moduleShelf(t *testing.T) shelf {
	t.Helper()
	root, err := os.Getwd()
	for testkit.Must(t, err); root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.mod")); err == nil {
			break
		}
	}
	s := shelf{root: root, released: map[string]string{}, recording: Recording()}
	for line := range strings.Lines(releasedList) {
		hash, file, _ := strings.Cut(strings.TrimSpace(line), "  ")
		s.released[file] = hash
	}
	return s
}

func fileOf(format string, version int) string {
	return path.Join("internal/testing/golden/testdata", fmt.Sprintf("%s.%d.txt", format, version))
}

func (s shelf) check(format string, version int, today Set) error {
	file := fileOf(format, version)
	released := s.released[file] != ""
	if s.recording && !released {
		return s.record(file, today.encode())
	}
	recorded, err := s.load(file)
	if err == nil {
		err = compare(recorded, today)
	}
	switch {
	case err == nil:
		return nil
	case released:
		return fmt.Errorf("version %d of the format %s has been released, so keep its bytes, or give the change a new version:\n%w", version, format, err)
	}
	return fmt.Errorf("version %d of the format %s has not been released; if the change is meant, run `make samples`:\n%w", version, format, err)
}

func compare(recorded, today Set) error {
	all := maps.Clone(recorded)
	maps.Copy(all, today)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(all)) {
		want, was := recorded[name]
		switch got, is := today[name]; {
		case !was:
			errs = append(errs, fmt.Errorf("%s was not recorded", name))
		case !is:
			errs = append(errs, fmt.Errorf("%s is no longer made", name))
		case !bytes.Equal(got, want):
			errs = append(errs, fmt.Errorf("%s is\n\t%+q, and was\n\t%+q", name, got, want))
		}
	}
	return errors.Join(errs...)
}

func (s shelf) record(file string, content []byte) error {
	if s.released[file] != "" {
		return fmt.Errorf("%s has been released, and cannot be recorded again", file)
	}
	return os.WriteFile(filepath.Join(s.root, file), content, 0o644)
}

// read returns a file's content, unless it has changed since its release.
func (s shelf) read(file string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(s.root, file))
	if hash := s.released[file]; err == nil && hash != "" && hash != fmt.Sprintf("%x", sha256.Sum256(content)) {
		return nil, fmt.Errorf("%s is not as it was released; take it back from the release's commit", file)
	}
	return content, err
}

// encode gives each sample a line: its name, a tab, and its bytes as a Go string.
func (set Set) encode() (b []byte) {
	for _, name := range slices.Sorted(maps.Keys(set)) {
		b = fmt.Appendf(b, "%s\t%+q\n", name, set[name])
	}
	return b
}

func (s shelf) load(file string) (Set, error) {
	content, err := s.read(file)
	if err != nil {
		return nil, err
	}
	set := Set{}
	for line := range strings.Lines(string(content)) {
		name, quoted, _ := strings.Cut(strings.TrimSpace(line), "\t")
		sample, err := strconv.Unquote(quoted)
		if err != nil {
			return nil, fmt.Errorf("%s, sample %s: %w", file, name, err)
		}
		set[name] = []byte(sample)
	}
	return set, nil
}

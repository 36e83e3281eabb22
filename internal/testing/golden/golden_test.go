package golden

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestEveryReleasedSampleIsAsItWas(t *testing.T) {
	s := moduleShelf(t)
	for file := range s.released {
		if _, err := s.read(file); err != nil {
			t.Error(err)
		}
	}
	// The first release's lines come first, and later releases only add theirs. A file may move.
	const lines, want = 34, "32217778ad66730e5072ab0b27786d61c6a525f6d1c5822a3e58e11700751301"
	first := strings.Join(strings.SplitAfter(releasedList, "\n")[:lines], "")
	first = regexp.MustCompile(`  .*/`).ReplaceAllString(first, "  ")
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(first))); got != want {
		t.Error("the first release's lines in released.sha256 have been changed")
	}
}

func TestOnlyAnUnreleasedVersionCanBeRecorded(t *testing.T) {
	s := shelf{root: t.TempDir(), released: map[string]string{}}
	file, first, second := fileOf("f", 1), Set{"a": []byte("\x00\n\xff"), "b": nil}, Set{"a": []byte("other"), "b": nil}
	testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(s.root, file)), 0o755))
	expect := func(recording bool, version int, today Set, want string) {
		t.Helper()
		s.recording = recording
		if err := s.check("f", version, today); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	expect(false, 1, first, "make samples")
	expect(true, 1, second, "")
	expect(false, 1, first, "make samples")
	expect(true, 1, first, "")
	expect(false, 1, first, "")

	s.released[file] = fmt.Sprintf("%x", sha256.Sum256(first.encode()))
	for _, recording := range []bool{true, false} {
		expect(recording, 1, second, "a new version")
		expect(recording, 1, Set{"a": first["a"]}, "b is no longer made")
		expect(recording, 1, Set{"a": first["a"], "b": nil, "c": nil}, "c was not recorded")
		expect(recording, 1, first, "")
	}
	expect(true, 2, second, "")
	if s.record(file, second.encode()) == nil {
		t.Error("a released file was recorded again")
	}

	testkit.Must(t, os.WriteFile(filepath.Join(s.root, file), second.encode(), 0o644))
	expect(true, 1, second, "not as it was released")
	testkit.Must(t, os.Remove(filepath.Join(s.root, file)))
	expect(true, 1, second, "a new version")
}

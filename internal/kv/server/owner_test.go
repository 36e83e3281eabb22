package server

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWhatIsLeftOfAMemberIsStillItsOwn(t *testing.T) {
	const journal = "journal-4d6423efc4aef3df-0000000000000001"
	for _, names := range [][]string{
		{}, {"LOCK"}, {".gitkeep", "lost+found"}, {journal, "notes"},
		{"LOCK", "member", "log"}, {"LOCK", "member.new"}, {"LOCK", "snapshot-4d6423efc4aef3df-00000000000000000158"},
	} {
		dir := t.TempDir()
		for _, name := range names {
			if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if err := CheckOwner(dir, false); err != nil {
			t.Errorf("%q: %v", names, err)
		}
	}
}

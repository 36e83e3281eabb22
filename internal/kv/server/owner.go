package server

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/kv/backup"
)

// LayoutFile marks the directory of synod dev.
const LayoutFile = "dev.json"

// SelfSignedDir is where in a data directory a member keeps the certificates that it has made for itself.
const SelfSignedDir = "fixtures"

// CheckOwner refuses a data directory that is something else's. One that is shared may
// hold other files, which the member leaves alone.
func CheckOwner(dir string, shared bool) error {
	if err := backup.RefuseEtcds(dir); err != nil {
		return err
	}
	names, _ := fs.Glob(os.DirFS(dir), "*") // opening the directory explains any failure
	if slices.Contains(names, LayoutFile) {
		return fmt.Errorf("data directory %q holds a whole cluster; run it with synod dev, or use an empty one", dir)
	}
	if i := slices.IndexFunc(names, isContent); i >= 0 && !shared && !usedByMember(names) {
		return fmt.Errorf("data directory %q holds files that Synod did not make, such as %q; use an empty one", dir, names[i])
	}
	return nil
}

// CheckDefault keeps a member whose directory was left to the default, and is yet to be made,
// from starting afresh beside one that is the default of etcd, or of Synod under its other name.
func CheckDefault(dir string, others ...string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	for _, other := range others {
		switch info, err := os.Stat(filepath.Join(other, "member")); {
		case err != nil:
		case info.IsDir():
			return fmt.Errorf("%q holds etcd's data; bring it over with synod snapshot import, or give --data-dir to start without it", other)
		default:
			return fmt.Errorf("%q holds this member's data, but the default is %q; give --data-dir to choose", other, dir)
		}
	}
	return nil
}

// isContent leaves out what may be in a directory that its owner calls empty.
func isContent(name string) bool {
	return !slices.Contains([]string{"LOCK", host.ReserveName, host.NoSpaceName, "lost+found", SelfSignedDir}, name) && !strings.HasPrefix(name, ".")
}

// usedByMember goes by names alone, so that a member whose files are damaged, or
// partly gone, can still start and resync.
func usedByMember(names []string) bool {
	locked := slices.Contains(names, "LOCK")
	return slices.ContainsFunc(names, func(name string) bool {
		_, isJournal := journal.Owner(name)
		return isJournal || locked && (name == "member" || name == "member.new" || strings.HasPrefix(name, "snapshot-"))
	})
}

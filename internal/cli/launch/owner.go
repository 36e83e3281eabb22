package launch

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/journal"
)

// LayoutFile marks the directory of synod dev.
const LayoutFile = "dev.json"

// CheckOwner refuses a data directory that is something else's.
func CheckOwner(dir string) error {
	if err := RefuseEtcds(dir); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir) // opening the directory explains any failure
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if slices.Contains(names, LayoutFile) {
		return fmt.Errorf("data directory %q holds a whole cluster; run it with synod dev, or use an empty one", dir)
	}
	if i := slices.IndexFunc(names, isContent); i >= 0 && !usedByMember(names) {
		return fmt.Errorf("data directory %q holds files that Synod did not make, such as %q; use an empty one", dir, names[i])
	}
	return nil
}

// RefuseEtcds says what to do with dir, if it is a data directory of etcd's.
func RefuseEtcds(dir string) error {
	if info, err := os.Stat(filepath.Join(dir, "member")); err != nil || !info.IsDir() {
		return nil
	}
	return fmt.Errorf("data directory %q holds etcd's data, which Synod cannot run on; make a new one with synod snapshot import, "+
		"from a snapshot that etcdctl saves or, if etcd cannot run, from %q with --skip-hash-check", dir, filepath.Join(dir, "member", "snap", "db"))
}

// CheckEtcdDefault keeps a command line that left the directory to etcd's default
// from starting afresh beside its data.
func (f *NodeFlags) CheckEtcdDefault(dir string) error {
	if _, err := os.Stat(dir); err == nil || f.dataDir != "" {
		return nil
	}
	if _, err := os.Stat(filepath.Join(f.name+".etcd", "member")); err != nil {
		return nil
	}
	return fmt.Errorf("%q holds etcd's data; bring it over with synod snapshot import, or give --data-dir to start without it", f.name+".etcd")
}

// MakePrivate closes to other users a data directory that somebody else made. It
// may not be this user's to change, as with a volume that is shared by a group.
func MakePrivate(dir string, logger *slog.Logger) {
	info, err := os.Stat(dir)
	if err != nil || !info.IsDir() || info.Mode()&0o077 == 0 || runtime.GOOS == "windows" {
		return
	}
	if info.Mode()&os.ModeSticky != 0 {
		err = errors.New("it is meant to be shared")
	} else {
		err = os.Chmod(dir, info.Mode()&^0o077)
	}
	if was := info.Mode().Perm().String(); err != nil {
		logger.Warn("the data directory is open to other users, though the files in it are not", "dir", dir, "mode", was, "cause", err)
	} else {
		logger.Info("made the data directory private", "dir", dir, "was", was)
	}
}

// isContent leaves out what may be in a directory that its owner calls empty.
func isContent(name string) bool {
	return name != "LOCK" && name != "lost+found" && !strings.HasPrefix(name, ".")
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

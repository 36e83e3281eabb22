package backup

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/store"
)

// A Bump says how far a new cluster moves the revision on. Any but zero compacts all before it.
type Bump struct {
	By int64
	// Auto goes past every earlier cluster, by the clock at bootstrap.
	Auto bool
}

// A BumpError says that the revision has no room for a [Bump].
type BumpError struct{ error }

// Restore changes st into the first state of a new cluster, and writes that to a member's data
// directory. The digest that it returns is the same for founders that will agree.
func Restore(dir string, seed synod.Seed, st *store.Store, bump Bump, progress Progress) (digest []byte, err error) {
	if bump.Auto {
		if _, err := store.RevisionAt(time.Now(), st.Peek().Revision()+1); err != nil {
			return nil, err
		}
	}
	successor, err := st.Successor(bump.By, bump.Auto)
	if err != nil {
		return nil, BumpError{err}
	}
	sum := sha256.New()
	size, _ := successor.WriteTo(io.Discard) // only the writer can fail
	seed.Time, seed.Dated = successor.LogTime(), true
	seed.State = teeState{successor, io.MultiWriter(sum, progress.Meter("writing", size))}
	err = synod.Restore(dir, seed)
	return sum.Sum(nil), err
}

// teeState shows what a state writes to another writer as well.
type teeState struct {
	io.WriterTo
	also io.Writer
}

func (t teeState) WriteTo(w io.Writer) (int64, error) {
	return t.WriterTo.WriteTo(io.MultiWriter(w, t.also))
}

// CheckVacant refuses what synod.Restore would, but early, and without taking a lock
// that would leave a file in someone else's directory.
func CheckVacant(dir string) error {
	names, _ := host.Contents(os.DirFS(dir)) // opening the directory explains any failure
	if name, occupied := datadir.Occupant(names); occupied {
		return fmt.Errorf("data directory %q is not empty, as it holds %q; name a new one", dir, name)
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

// SetRoot turns authentication on, and gives root a password. All who load the same file get the same state.
func (c Contents) SetRoot(text string) error {
	old := c.Store.Peek().Auth()
	state, err := old.WithRoot(password.Derive(text, append(old.Encode(), c.Checksum...)))
	if err == nil {
		c.Store.UseAuth(state)
	}
	return err
}

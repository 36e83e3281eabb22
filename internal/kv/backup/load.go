package backup

import (
	"errors"
	"io"

	"github.com/synod/synod/internal/kv/store"
)

// Contents is what a file holds.
type Contents struct {
	Info
	Store *store.Store
	// Remainder is zero for a backup of Synod.
	Remainder Remainder
}

// A Remainder is what a snapshot of etcd holds that a store cannot, or not as it is.
type Remainder struct {
	AuthEnabled  bool
	Users, Roles int
	// Corrupt says that etcd had raised its alarm of that name.
	Corrupt bool
	// MissingLeases were on keys, but not in the snapshot. They now never end.
	MissingLeases []int64
}

// Load verifies a file of either format, and reads all of it into memory.
func Load(path string, o Options) (c Contents, err error) {
	s, err := open(path, o)
	if err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, s.file.Close()) }()
	if c.Info = s.Info; s.Format == Etcd {
		c.Store, c.Remainder, err = loadEtcd(s, o.Progress)
		return c, err
	}
	c.Store = store.New()
	state := io.NewSectionReader(s.file, headerSize, s.header.Size)
	return c, c.Store.Restore(io.TeeReader(state, o.Progress.Meter("loading", s.header.Size)))
}

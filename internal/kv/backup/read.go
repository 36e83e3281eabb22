package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// A Format says whose file it is.
type Format string

// The formats.
const (
	Synod Format = "synod"
	Etcd  Format = "etcd"
)

var (
	// ErrDamaged reports a file that is not as it was written.
	ErrDamaged = errors.New("it is damaged")
	// ErrForeign reports a file that does not begin like either format.
	ErrForeign = errors.New("it is neither a backup of Synod nor a snapshot of etcd, or its start is damaged")
	// ErrVersion reports an intact backup of a format that is not known here.
	ErrVersion = errors.New("it was written by a later release")
	// ErrNoChecksum reports a database of etcd that does not end in a checksum.
	ErrNoChecksum = errors.New("it has no checksum, so it is either cut short or a copy of etcd's member/snap/db")
)

// Options adjust the reading of a file.
type Options struct {
	// Unchecked accepts a database of etcd that has no checksum. A wrong one is
	// never accepted.
	Unchecked bool
	// DropAuth leaves out the users and roles, and so turns authentication off.
	DropAuth bool
	Progress Progress
}

// Info describes a file that has been verified.
type Info struct {
	Format Format
	Size   int64
	// Checksum is the SHA-256 that the file ends with, if it has one.
	Checksum []byte
	// Origin and Revision are set only for a backup of Synod.
	Origin   Origin
	Revision int64
}

// A source is an open file that has been verified.
type source struct {
	Info
	file   *os.File
	header header
}

// Verify checks a file against its checksum, in little memory.
func Verify(path string, o Options) (Info, error) {
	s, err := open(path, o)
	if err != nil {
		return Info{}, err
	}
	return s.Info, s.file.Close()
}

func open(path string, o Options) (*source, error) {
	stat, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !stat.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	s := &source{Info: Info{Size: stat.Size()}}
	if s.file, err = os.Open(path); err != nil {
		return nil, err
	}
	if err := s.verify(o); err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	return s, nil
}

// readStart returns as many bytes as a header has, with zeros for any that are missing.
func readStart(file *os.File) ([]byte, error) {
	start := make([]byte, headerSize)
	if _, err := file.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return start, nil
}

func isBackup(start []byte) bool { return bytes.HasPrefix(start, []byte(magic)) }

func (s *source) verify(o Options) error {
	start, err := readStart(s.file)
	switch {
	case err != nil:
		return err
	case s.Size == 0:
		return fmt.Errorf("%w: it is empty", ErrDamaged)
	case isBackup(start):
		s.Format = Synod
	case isBolt(start):
		s.Format = Etcd
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return errors.New("it is compressed with gzip; unpack it first")
	default:
		return ErrForeign
	}
	if s.Format == Etcd && s.Size%blockSize == 0 {
		if o.Unchecked {
			return nil
		}
		return ErrNoChecksum
	}
	if err := s.checkSum(o.Progress); err != nil || s.Format == Etcd {
		return err
	}
	return s.readHeader(start)
}

func (s *source) checkSum(progress Progress) error {
	if s.Size%blockSize != sha256.Size {
		return fmt.Errorf("%w: it has %d bytes, so it was cut short or added to", ErrDamaged, s.Size)
	}
	sum, length := sha256.New(), s.Size-sha256.Size
	if _, err := io.CopyN(io.MultiWriter(sum, progress.Meter("verifying", length)), s.file, length); err != nil {
		return err
	}
	s.Checksum = make([]byte, sha256.Size)
	if _, err := io.ReadFull(s.file, s.Checksum); err != nil {
		return err
	}
	if !bytes.Equal(s.Checksum, sum.Sum(nil)) {
		return fmt.Errorf("%w: its checksum does not match its contents", ErrDamaged)
	}
	return nil
}

func (s *source) readHeader(start []byte) error {
	h := &s.header
	if _, err := binary.Decode(start, binary.LittleEndian, h); err != nil {
		return err
	}
	if h.Version < plainVersion || h.Version > formatVersion {
		return fmt.Errorf("%w: it has format %d, and this release reads up to format %d", ErrVersion, h.Version, formatVersion)
	}
	if h.Size < 0 || h.Size > s.Size || h.fileSize() != s.Size {
		return fmt.Errorf("%w: its header gives another length", ErrDamaged)
	}
	s.Origin = Origin{Cluster: h.Cluster, Taken: time.Unix(h.Taken, 0).UTC(), Unconfirmed: h.Flags&flagUnconfirmed != 0}
	s.Revision = h.Revision
	return nil
}

// Contents is what a file holds.
type Contents struct {
	Info
	Store *store.Store
	// Dropped is what [Options.DropAuth] has left out.
	Dropped Access
	// Remainder is zero for a backup of Synod.
	Remainder Remainder
}

// Access sums up a store's access control.
type Access struct {
	Enabled      bool
	Users, Roles int
}

// AccessOf sums up a state.
func AccessOf(s *auth.State) Access {
	return Access{Enabled: s.Enabled(), Users: len(s.UserNames()), Roles: len(s.RoleNames())}
}

// A Remainder is what a snapshot of etcd holds that a store cannot, or not as it is.
type Remainder struct {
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
		return loadEtcd(s, o)
	}
	c.Store = store.New()
	state := io.NewSectionReader(s.file, headerSize, s.header.Size)
	if err = c.Store.Restore(io.TeeReader(state, o.Progress.Meter("loading", s.header.Size))); err == nil && o.DropAuth {
		c.Dropped = AccessOf(c.Store.Peek().Auth())
		c.Store.UseAuth(auth.Initial())
	}
	return c, err
}

package backup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// bbolt maps its file into memory and believes every page. A wild offset makes it
// panic or fault, which can be caught. A branch that leads back to itself makes it
// use up all memory, which cannot, so the branches are walked here first.
//
// A page begins with a header, and a branch goes on with its children:
//
//	header  id(8) kind(2) count(2) overflow(4)
//	child   position(4) keySize(4) page(8)
const (
	pageHeaderSize = 16
	childSize      = 16
	branchPage     = 1
	leafPage       = 2

	boltMagic = 0xED0CDAED // follows the header of the first page
)

func isBolt(start []byte) bool {
	return binary.NativeEndian.Uint32(start[pageHeaderSize:]) == boltMagic
}

// A database is a bbolt file that is open for reading.
type database struct {
	*source
	tx       *bbolt.Tx
	pageSize int64
}

// readDatabase calls read, and makes an error of whatever bbolt trips over.
func readDatabase(s *source, read func(database) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	db, err := bbolt.Open(s.file.Name(), 0, &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return errors.New("a running etcd is using it; stop that, or take a snapshot with etcdctl snapshot save")
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > s.Size {
			return fmt.Errorf("%w: it has %d of its %d bytes", ErrDamaged, s.Size, tx.Size())
		}
		d := database{s, tx, int64(db.Info().PageSize)}
		if err := d.checkBranches(tx.Cursor().Bucket()); err != nil {
			return err
		}
		return read(d)
	})
}

func (d database) has(bucket string) bool { return d.tx.Bucket([]byte(bucket)) != nil }

// each visits a bucket's pairs in order. One that is missing has none.
func (d database) each(bucket string, visit func(key, value []byte) error) error {
	b := d.tx.Bucket([]byte(bucket))
	if b == nil {
		return nil
	}
	if err := d.checkBranches(b); err != nil {
		return err
	}
	return b.ForEach(func(key, value []byte) error {
		if int64(len(key))+int64(len(value)) > d.Size {
			return fmt.Errorf("%w: an entry of %q is longer than the file", ErrDamaged, bucket)
		}
		return visit(key, value)
	})
}

// checkBranches returns an error unless a bucket's pages form a tree.
func (d database) checkBranches(b *bbolt.Bucket) error {
	if b.Root() == 0 {
		return nil // it is small, and lies within its parent's page
	}
	seen := make([]bool, d.tx.Size()/d.pageSize)
	for pending := []uint64{uint64(b.Root())}; len(pending) > 0; pending = pending[1:] {
		page := pending[0]
		if page >= uint64(len(seen)) || seen[page] {
			return fmt.Errorf("%w: page %d is out of place", ErrDamaged, page)
		}
		seen[page] = true
		children, err := d.childrenOf(page)
		if err != nil {
			return fmt.Errorf("%w: page %d: %w", ErrDamaged, page, err)
		}
		pending = append(pending, children...)
	}
	return nil
}

func (d database) childrenOf(page uint64) (children []uint64, err error) {
	b, offset := make([]byte, pageHeaderSize), int64(page)*d.pageSize
	if _, err := d.file.ReadAt(b, offset); err != nil {
		return nil, err
	}
	kind, count := binary.NativeEndian.Uint16(b[8:]), int(binary.NativeEndian.Uint16(b[10:]))
	if kind == leafPage {
		return nil, nil
	} else if kind != branchPage || count == 0 {
		return nil, errors.New("it is neither a branch nor a leaf")
	}
	b = make([]byte, count*childSize)
	if _, err := d.file.ReadAt(b, offset+pageHeaderSize); err != nil {
		return nil, err
	}
	for ; len(b) > 0; b = b[childSize:] {
		children = append(children, binary.NativeEndian.Uint64(b[8:]))
	}
	return children, nil
}

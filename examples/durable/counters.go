package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/synod/synod"
)

// The database has a bucket of counts by name, and one that holds only the bookmark.
var countsBucket, synodBucket, bookmarkKey = []byte("counts"), []byte("synod"), []byte("bookmark")

const (
	// mapSize is what the file may grow to while a view is open. Beyond it, bbolt makes Commit wait for the view.
	mapSize = 1 << 30
	// restoreStep bounds the counts in one transaction of a Restore, and so its memory.
	restoreStep = 10_000
)

// counters is a [synod.DurableMachine]. A command is a name, and adds one to that name's count.
type counters struct {
	db  *bbolt.DB
	tx  *bbolt.Tx // of the present batch
	err error     // the database's first failure
}

var _ synod.DurableMachine = (*counters)(nil)

func openCounters(path string, options bbolt.Options) (*counters, error) {
	options.InitialMmapSize = mapSize
	db, err := bbolt.Open(path, 0o600, &options)
	if err != nil {
		return nil, err
	}
	c := &counters{db: db}
	for _, name := range [][]byte{countsBucket, synodBucket} {
		c.update(func(tx *bbolt.Tx) error {
			_, err := tx.CreateBucketIfNotExists(name)
			return err
		})
	}
	if err := c.commit(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// update makes a change in the batch's transaction. After a failure it does nothing.
func (c *counters) update(change func(*bbolt.Tx) error) {
	if c.err == nil && c.tx == nil {
		c.tx, c.err = c.db.Begin(true)
	}
	if c.err == nil {
		c.err = change(c.tx)
	}
}

func (c *counters) commit() error {
	if c.err == nil {
		c.err, c.tx = c.tx.Commit(), nil
	}
	return c.err
}

func countIn(tx *bbolt.Tx, name []byte) uint64 {
	count, _ := binary.Uvarint(tx.Bucket(countsBucket).Get(name)) // zero if there is none
	return count
}

func setCount(tx *bbolt.Tx, name []byte, count uint64) error {
	return tx.Bucket(countsBucket).Put(name, binary.AppendUvarint(nil, count))
}

// Apply answers a bad command with a result. As a failure, it would stop every member at each restart.
func (c *counters) Apply(cmd synod.Command) []byte {
	if len(cmd.Data) == 0 || len(cmd.Data) > bbolt.MaxKeySize {
		return fmt.Appendf(nil, "a name takes 1 to %d bytes", bbolt.MaxKeySize)
	}
	var count uint64
	c.update(func(tx *bbolt.Tx) error {
		count = countIn(tx, cmd.Data) + 1
		return setCount(tx, cmd.Data, count)
	})
	return fmt.Append(nil, count)
}

func (c *counters) Commit(bookmark synod.Bookmark) error {
	c.update(func(tx *bbolt.Tx) error { return tx.Bucket(synodBucket).Put(bookmarkKey, bookmark) })
	return c.commit()
}

func (c *counters) Bookmark() (bookmark synod.Bookmark, err error) {
	err = c.db.View(func(tx *bbolt.Tx) error {
		bookmark = slices.Clone(tx.Bucket(synodBucket).Get(bookmarkKey))
		return nil
	})
	return bookmark, err
}

func (c *counters) Reset() error {
	c.update(func(tx *bbolt.Tx) error {
		if err := tx.DeleteBucket(countsBucket); err != nil {
			return err
		}
		_, err := tx.CreateBucket(countsBucket)
		return err
	})
	return c.err
}

// count is for the function given to Read.
func (c *counters) count(name string) (count uint64, err error) {
	err = c.db.View(func(tx *bbolt.Tx) error {
		count = countIn(tx, []byte(name))
		return nil
	})
	return count, err
}

// Close drops a batch that was never committed.
func (c *counters) Close() error {
	if c.tx != nil {
		_ = c.tx.Rollback() // it fails only if the transaction has ended
	}
	return c.db.Close()
}

// A view is a read transaction. It writes the counts and not bbolt's pages, which
// hold this member's bookmark, and differ from member to member.
type view struct {
	tx  *bbolt.Tx
	err error
}

func (c *counters) Freeze() io.WriterTo {
	tx, err := c.db.Begin(false)
	return view{tx, err}
}

func (v view) WriteTo(w io.Writer) (written int64, err error) {
	if v.err != nil {
		return 0, v.err
	}
	err = v.tx.Bucket(countsBucket).ForEach(func(name, value []byte) error {
		count, _ := binary.Uvarint(value)
		n, err := fmt.Fprintf(w, "%q %d\n", name, count)
		written += int64(n)
		return err
	})
	return written, err
}

func (v view) Close() error {
	if v.err != nil {
		return nil
	}
	return v.tx.Rollback()
}

func (c *counters) Restore(r io.Reader) error {
	in := bufio.NewReader(r)
	for restored, err := 0, c.Reset(); err == nil; restored++ {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			break
		}
		var name []byte
		var count uint64
		if _, err := fmt.Fscanf(in, "%q %d\n", &name, &count); err != nil {
			return err
		}
		if c.update(func(tx *bbolt.Tx) error { return setCount(tx, name, count) }); restored%restoreStep == restoreStep-1 {
			err = c.commit()
		}
	}
	return c.err
}

package simdisk

import (
	"io/fs"
	"strings"
)

// An Op is a kind of operation.
type Op string

// The kinds of operation. SyncDir is of the directory, and Sync of a file.
const (
	AnyOp   Op = ""
	List    Op = "list"
	Create  Op = "create"
	Open    Op = "open"
	Rename  Op = "rename"
	Remove  Op = "remove"
	SyncDir Op = "syncdir"
	Stat    Op = "stat"
	Read    Op = "read"
	Write   Op = "write"
	Sync    Op = "sync"
)

// Ops lists them.
var Ops = []Op{List, Create, Open, Rename, Remove, SyncDir, Stat, Read, Write, Sync}

// A Failure picks one operation to fail with ErrIO: the next that matches, once After have succeeded.
type Failure struct {
	Op Op
	// Prefix is how the file's name begins.
	Prefix string
	After  int
}

// Fail arranges a failure, in place of any that is still to come. The operation may have all, part
// or none of its effect, and those after it work. See FailSyncAfter for what a failed Sync does.
func (d *Disk) Fail(f Failure) { d.failure, d.failing = f, true }

// Spare calls off a failure that is still to come.
func (d *Disk) Spare() { d.failing = false }

// TakeFailure returns the arranged failure that has happened since it was last called, or nil.
func (d *Disk) TakeFailure() *fs.PathError {
	failed := d.failed
	d.failed = nil
	return failed
}

// fails reports whether this is the operation that is to fail.
func (d *Disk) fails(op Op, name string) bool {
	f := &d.failure
	if !d.failing || f.Op != AnyOp && f.Op != op || !strings.HasPrefix(name, f.Prefix) {
		return false
	}
	if f.After--; f.After >= 0 {
		return false
	}
	d.failing, d.failed = false, &fs.PathError{Op: string(op), Path: name, Err: ErrIO}
	return true
}

// look counts an operation that changes nothing.
func (d *Disk) look(op Op, name string) error {
	switch {
	case !d.step():
		return pathError(op, name, ErrCrashed)
	case d.fails(op, name):
		return pathError(op, name, ErrIO)
	}
	return nil
}

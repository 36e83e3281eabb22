package testkit

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

// Descriptors holds file descriptors, as a crowd of connections would.
type Descriptors struct {
	t    *testing.T
	held []*os.File
}

// LimitDescriptors lowers the program's limit on open files until the test ends. That
// test must not be parallel.
func LimitDescriptors(t *testing.T, limit uint64) *Descriptors {
	t.Helper()
	var old syscall.Rlimit
	Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &old))
	Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: old.Max}))
	d := &Descriptors{t: t}
	t.Cleanup(func() {
		d.Release()
		Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &old))
	})
	return d
}

// TakeBelow takes every free descriptor below a number.
func (d *Descriptors) TakeBelow(number uintptr) {
	d.t.Helper()
	for {
		f, err := os.Open(os.DevNull)
		if errors.Is(err, syscall.EMFILE) {
			return
		}
		if Must(d.t, err); f.Fd() >= number {
			Must(d.t, f.Close())
			return
		}
		d.held = append(d.held, f)
	}
}

// Release frees all that have been taken.
func (d *Descriptors) Release() {
	for _, f := range d.held {
		Must(d.t, f.Close())
	}
	d.held = nil
}

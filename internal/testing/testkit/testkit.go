// Package testkit has the few helpers that the tests of many packages need. It
// imports nothing of this module, so any of them may use it.
//
//rules:class free
package testkit

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is there to end a hung test, and says nothing
// about speed.
const Patience = 3 * time.Minute

// A Failer is a test, or one case of a property test.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

// Must ends the test at the first error.
func Must(t Failer, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Bounded returns a context that ends with the test, or when Patience does.
func Bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until done reports true. It asks less often as time passes.
func Eventually(t Failer, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > Patience {
			t.Fatal("gave up waiting: " + what)
		}
		time.Sleep(min(time.Millisecond+waited/100, 10*time.Millisecond))
	}
}

// A Log is text that a test can read while it grows.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Package testkit has the few helpers that the tests of many packages need. It
// imports nothing of this module, so any of them may use it.
//
//rules:class free
package testkit

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Timeout bounds every wait. It is there to end a hung test, and says nothing
// about speed.
const Timeout = 3 * time.Minute

// A Failer is a test, or one case of a property test.
type Failer interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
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

// Value returns v. An error panics, which fails the test and shows where.
func Value[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Same ends the test unless got and want print alike.
func Same(t Failer, what string, got, want any) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("%s:\n got %s\nwant %s", what, g, w)
	}
}

// WantError fails the test unless err is an error whose message has the text.
func WantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// Bounded returns a context that ends with the test, or when Timeout does.
func Bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits until done reports true.
func Eventually(t Failer, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatal("gave up waiting: " + what)
	}
}

// AwaitMatch waits until the text that read returns has a match of a regular expression.
func AwaitMatch(t Failer, pattern string, read func() string) {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	if !poll(func() bool { return wanted.MatchString(read()) }) {
		t.Fatalf("there is no %s in %q", pattern, read())
	}
}

// poll asks less often as time passes.
func poll(done func() bool) bool {
	for began := time.Now(); time.Since(began) < Timeout; {
		if done() {
			return true
		}
		time.Sleep(min(time.Millisecond+time.Since(began)/100, 10*time.Millisecond))
	}
	return false
}

// Listen returns a listener on a free loopback port, which closes when the test ends.
func Listen(t testing.TB) net.Listener {
	l := Value(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = l.Close() })
	return l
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

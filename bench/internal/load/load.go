// Package load keeps callers busy, and times their calls.
//
// The load is a closed loop: a caller sends again when it has its reply. A
// stall therefore delays one request per caller, and shows in the worst latency
// long before it shows in the p99. Any failed request fails the run.
package load

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// Timeout bounds a start, a stop, and the wait for the last replies.
	Timeout = time.Minute
	// LongTimeout allows for going through many gigabytes.
	LongTimeout = 10 * time.Minute
	// PollInterval is for a wait whose end need not be known exactly.
	PollInterval = 20 * time.Millisecond
)

// A Limit ends a load: it reports whether a caller is to make call i.
type Limit func(caller int, i int64, elapsed time.Duration) bool

// Lasting ends a load after a time, and one call at least.
func Lasting(d time.Duration) Limit {
	return func(_ int, i int64, elapsed time.Duration) bool { return i == 0 || elapsed < d }
}

// Counting ends a load after n calls.
func Counting(n int64) Limit { return func(_ int, i int64, _ time.Duration) bool { return i < n } }

// Drive keeps callers busy until the limit, or the first failure.
func Drive(ctx context.Context, callers int, more Limit, call func(ctx context.Context, caller int, i int64) error) (Sample, error) {
	// One watchdog for all: a deadline on each call would add to what is measured.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(Timeout, func() { cancel(fmt.Errorf("a call had no reply in %v", Timeout)) })
	defer watchdog.Stop()

	var next atomic.Int64
	group, calling := errgroup.WithContext(ctx)
	calls := make([][]Span, callers)
	began := time.Now()
	for c := range callers {
		group.Go(func() error {
			for {
				i, sent := next.Add(1)-1, time.Since(began)
				if !more(c, i, sent) {
					return nil
				}
				if i%16 == 0 {
					watchdog.Reset(Timeout)
				}
				if err := call(calling, c, i); err != nil {
					return err
				}
				calls[c] = append(calls[c], Span{sent, time.Since(began)})
			}
		})
	}
	if err := group.Wait(); err != nil {
		return Sample{}, errors.Join(err, context.Cause(ctx))
	}
	elapsed := time.Since(began)
	return sampleOf(slices.Concat(calls...), began, elapsed), nil
}

// Sleep waits for d, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Await polls until done says so or fails, or the timeout has passed.
func Await(ctx context.Context, interval, timeout time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// Spent returns the processor time and the allocations of this process so far.
func Spent() (cpu time.Duration, allocs uint64) {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), memory.Mallocs
}

package host

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A Timer keeps a process's time, and wakes it when Flush asked to be.
type Timer struct {
	started time.Time
	timer   *time.Timer
	at      process.Time // what timer is set for
}

// NewTimer starts the process's time, and calls ring once at that moment.
func NewTimer(ring func()) *Timer {
	return &Timer{started: time.Now(), timer: time.AfterFunc(0, ring)}
}

// Now returns the process's time.
func (t *Timer) Now() process.Time { return process.Time(time.Since(t.started)) }

// Set follows the Flush at now. It leaves alone a timer that is set too early. Most
// events push a timeout further away, and one needless Flush costs less than moving
// the timer for each of them.
func (t *Timer) Set(now, wake process.Time) {
	if t.at <= now {
		t.at = process.Never
	}
	if wake < t.at {
		t.at = wake
		t.timer.Reset(max(wake, now).Sub(t.Now()))
	}
}

// Stop cancels the next ring.
func (t *Timer) Stop() { t.timer.Stop() }

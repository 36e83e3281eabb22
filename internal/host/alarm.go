package host

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

// An Alarm keeps a process's time, and wakes it when Flush asked to be.
type Alarm struct {
	started time.Time
	timer   *time.Timer
	at      process.Time // what timer is set for
}

// NewAlarm starts the process's time, and calls ring once at that moment.
func NewAlarm(ring func()) *Alarm {
	return &Alarm{started: time.Now(), timer: time.AfterFunc(0, ring)}
}

// Now returns the process's time.
func (a *Alarm) Now() process.Time { return process.Time(time.Since(a.started)) }

// Set follows the Flush at now. It leaves alone an alarm that is set too early. Most
// events push a timeout further away, and one needless Flush costs less than moving
// the timer for each of them.
func (a *Alarm) Set(now, wake process.Time) {
	if a.at <= now {
		a.at = process.Never
	}
	if wake < a.at {
		a.at = wake
		a.timer.Reset(max(wake, now).Sub(a.Now()))
	}
}

// Stop cancels the next ring.
func (a *Alarm) Stop() { a.timer.Stop() }

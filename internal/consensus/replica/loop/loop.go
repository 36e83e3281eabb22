// Package loop is a member's event loop as its parts see it: the time, timers, jobs and the log.
// A part that is handed a Loop can wait and use the disk, and cannot reach any other part.
//
//rules:class pure
package loop

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A Loop is shared by all the parts of one member.
type Loop struct {
	// These are set for the length of one Handle or Flush.
	Now  process.Time
	Out  *process.Effects
	Wake process.Time

	// ElectionTimeout is the unit in which the parts measure their waits.
	ElectionTimeout time.Duration
	// Fail halts the member for a job's error.
	Fail func(error)
}

// A Completion is the result of a job: what the process does next. It runs on
// the process, so unlike the job it may touch the member's state.
type Completion func()

// WakeAt asks for a Flush at t, or earlier.
func (l *Loop) WakeAt(t process.Time) { l.Wake = min(l.Wake, t) }

// Due reports whether the time has come, and otherwise asks to be woken then.
func (l *Loop) Due(t process.Time) bool {
	if l.Now < t {
		l.WakeAt(t)
	}
	return l.Now >= t
}

// Every is Due for what recurs: once the time has come, it puts *next off by the interval.
func (l *Loop) Every(interval time.Duration, next *process.Time) bool {
	due := l.Due(*next)
	if due {
		*next = l.Now.Add(interval)
		l.WakeAt(*next)
	}
	return due
}

// Do is Run for work that yields nothing. If the work succeeds, then is called, unless it is nil.
func (l *Loop) Do(lane process.Lane, work func(process.Disk) error, then Completion) {
	l.Run(lane, func(disk process.Disk) (Completion, error) { return then, work(disk) })
}

// Run asks for a job. The job must not touch the member's state; the completion that
// it returns may. An error halts the member.
func (l *Loop) Run(lane process.Lane, job func(process.Disk) (Completion, error)) {
	l.Out.Run(lane, func(disk process.Disk) process.Event {
		done, err := job(disk)
		switch {
		case err != nil:
			return Completion(func() { l.Fail(err) })
		case done == nil:
			return nil
		}
		return done
	})
}

// slowestLink is the least bandwidth, in bytes a second, that a member allows for
// before it takes something large for lost.
const slowestLink = 32 << 10

// Backoff says when to send again what may be lost, or only slow. A copy that
// follows the original down a slow link makes it slower still, so the wait is
// learnt from the link, as in TCP.
type Backoff struct {
	wait  time.Duration
	Until process.Time
}

// LongestWait bounds the wait for so many bytes.
func (l *Loop) LongestWait(bytes int64) time.Duration {
	return 16*l.ElectionTimeout + time.Duration(bytes)*time.Second/slowestLink
}

// Renew starts the wait afresh.
func (l *Loop) Renew(b *Backoff) {
	b.wait = max(b.wait, l.ElectionTimeout)
	b.Until = l.Now.Add(b.wait)
}

// AllowFor sets the wait to twice the time that so many bytes have taken. The
// time of something that was sent twice tells nothing (Karn's rule).
func (l *Loop) AllowFor(b *Backoff, took time.Duration, bytes int64) {
	b.wait = min(2*took, l.LongestWait(bytes))
}

// Retry reports whether the wait for so many bytes has run out, and if so backs off.
// Either way it asks to be woken when the wait next ends.
func (l *Loop) Retry(b *Backoff, bytes int64) bool {
	due := l.Now >= b.Until
	if due {
		l.BackOff(b, bytes)
	}
	l.WakeAt(b.Until)
	return due
}

// BackOff doubles a wait that has run out, and starts it afresh.
func (l *Loop) BackOff(b *Backoff, bytes int64) {
	l.AllowFor(b, b.wait, bytes)
	l.Renew(b)
}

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

package loop

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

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

package replica

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

// slowestLink is the least bandwidth, in bytes a second, that a member allows for
// before it takes something large for lost.
const slowestLink = 32 << 10

// patience says when to send again what may be lost, or only slow. A copy that
// follows the original down a slow link makes it slower still, so the wait is
// learnt from the link, as in TCP.
type patience struct {
	wait  time.Duration
	until process.Time
}

// longestWait bounds the patience for so many bytes.
func (c *Config) longestWait(bytes int64) time.Duration {
	return 16*c.ElectionTimeout + time.Duration(bytes)*time.Second/slowestLink
}

// renew starts the wait afresh.
func (r *Replica) renew(p *patience) {
	p.wait = max(p.wait, r.cfg.ElectionTimeout)
	p.until = r.now.Add(p.wait)
}

// allowFor sets the wait to twice the time that so many bytes have taken. The
// time of something that was sent twice tells nothing (Karn's rule).
func (r *Replica) allowFor(p *patience, took time.Duration, bytes int64) {
	p.wait = min(2*took, r.cfg.longestWait(bytes))
}

// backOff doubles a wait that has run out, and starts it afresh.
func (r *Replica) backOff(p *patience, bytes int64) {
	r.allowFor(p, p.wait, bytes)
	r.renew(p)
}

package host

import "github.com/synod/synod/internal/base/process"

// Send passes on frames as the loop does, but from the caller's goroutine, which
// saves waking the loop. It never waits, and must not be called once Stop has been.
func (r *Runner) Send(sends []process.Send) { r.outbound.send(sends) }

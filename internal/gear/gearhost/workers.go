package gearhost

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/synod/synod/internal/gear/dataflow"
)

var errGoexit = errors.New("it ended its goroutine, as t.Fatal does")

// work runs gears until the host closes, beginning with run unless that is nil. If a
// gear panics or ends the goroutine, a new worker takes this one's place.
func (h *Host) work(run *dataflow.Run) {
	inGear := false
	defer func() {
		if !inGear {
			return
		}
		run.Err = errGoexit
		if cause := recover(); cause != nil {
			run.Err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		go h.work(h.returned(run))
	}()
	for {
		if run == nil {
			if run = <-h.runs; run == nil {
				return
			}
		}
		inGear = true
		h.cfg.Work(run)
		inGear = false
		run = h.returned(run)
	}
}

func (h *Host) returned(run *dataflow.Run) (next *dataflow.Run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turn(&next, run)
	return next
}

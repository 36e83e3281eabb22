package netserve

import (
	"log/slog"
	"sync"
	"time"
)

const (
	maxRefusals   = 256
	maxCauses     = 8 // for one peer, which could otherwise use up the rest
	refusalMemory = time.Hour
)

// Refusals logs why a connection was refused: once an hour, however often the
// other end comes back, and for a bounded number of causes.
type Refusals struct {
	logger *slog.Logger
	noun   string

	mu     sync.Mutex
	since  time.Time
	seen   map[refusal]bool
	causes map[string]int
}

type refusal struct{ peer, cause string }

// NewRefusals returns a log that calls the other end by noun, such as "peer".
func NewRefusals(logger *slog.Logger, noun string) *Refusals {
	return &Refusals{logger: logger, noun: noun}
}

// Report logs a refusal, unless it has been logged of late or too many have.
func (r *Refusals) Report(peer, cause string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil || time.Since(r.since) > refusalMemory {
		r.since, r.seen, r.causes = time.Now(), map[refusal]bool{}, map[string]int{}
	}
	key := refusal{peer, cause}
	if r.seen[key] || len(r.seen) == maxRefusals || r.causes[peer] == maxCauses {
		return
	}
	r.seen[key] = true
	r.causes[peer]++
	r.logger.Warn("refused a "+r.noun, r.noun, peer, "cause", cause)
	if len(r.seen) == maxRefusals {
		r.logger.Warn("too many " + r.noun + "s were refused; no more will be logged for up to an hour")
	}
}

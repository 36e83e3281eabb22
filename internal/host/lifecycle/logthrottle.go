package lifecycle

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	throttlePeriod = time.Minute
	maxRepeats     = 60  // lines with one message, in a period
	maxMessages    = 256 // counted apart in a period; the rest count as one
)

// A throttle keeps clients from filling a disk with a member's log, by repeating a call
// that is logged. It drops the repeats of a message beyond a rate, and says how many.
// Errors always pass, and so do the debugging lines that an operator has asked for.
type throttle struct {
	slog.Handler
	repeats *repeats
}

// Throttled returns a logger that drops the lines which repeat too often.
func Throttled(logger *slog.Logger) *slog.Logger {
	return slog.New(throttle{logger.Handler(), &repeats{counts: map[string]int{}}})
}

func (t throttle) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttle{t.Handler.WithAttrs(attrs), t.repeats}
}

func (t throttle) WithGroup(name string) slog.Handler {
	return throttle{t.Handler.WithGroup(name), t.repeats}
}

func (t throttle) Handle(ctx context.Context, line slog.Record) error {
	if line.Level < slog.LevelInfo || line.Level >= slog.LevelError {
		return t.Handler.Handle(ctx, line)
	}
	count, dropped := t.repeats.count(line.Message, line.Time)
	if count > maxRepeats {
		return nil
	}
	if line = line.Clone(); count == maxRepeats {
		line.AddAttrs(slog.String("repeats", "dropped for up to a minute"))
	}
	if dropped > 0 {
		line.AddAttrs(slog.Int("earlier_lines_dropped", dropped))
	}
	return t.Handler.Handle(ctx, line)
}

type repeats struct {
	mu     sync.Mutex
	since  time.Time
	counts map[string]int
}

// count returns how often a message has come in this period. If it is the first of a
// period, count also returns how many lines the last one dropped.
func (r *repeats) count(message string, now time.Time) (count, dropped int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.since) >= throttlePeriod {
		for _, n := range r.counts {
			dropped += max(n-maxRepeats, 0)
		}
		r.since = now
		clear(r.counts)
	}
	if r.counts[message] == 0 && len(r.counts) >= maxMessages {
		message = ""
	}
	r.counts[message]++
	return r.counts[message], dropped
}

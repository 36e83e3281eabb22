package netserve

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestRefusalsAreBounded(t *testing.T) {
	var log strings.Builder
	r := NewRefusals(slog.New(slog.NewTextHandler(&log, nil)), "peer")
	for i := range 3 * maxRefusals {
		r.Report(fmt.Sprint(i), "cause")
	}
	if lines := strings.Count(log.String(), "\n"); lines != maxRefusals+1 || len(r.seen) != maxRefusals {
		t.Fatalf("%d lines, %d remembered", lines, len(r.seen))
	}
	r.since = r.since.Add(-2 * refusalMemory)
	if r.Report("later", "cause"); !strings.Contains(log.String(), "later") {
		t.Fatal("logging did not resume")
	}
}

func TestOnePeerCannotUseUpTheLog(t *testing.T) {
	var log strings.Builder
	r := NewRefusals(slog.New(slog.NewTextHandler(&log, nil)), "peer")
	for i := range 2 * maxRefusals {
		r.Report("noisy", fmt.Sprint(i))
	}
	if r.Report("other", "cause"); len(r.seen) != maxCauses+1 {
		t.Fatalf("the log is:\n%s", &log)
	}
}

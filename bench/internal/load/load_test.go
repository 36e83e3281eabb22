package load

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestQuantile(t *testing.T) {
	var s Sample
	for i := range 200 {
		s.latencies = append(s.latencies, time.Duration(i+1))
	}
	for q, want := range map[float64]time.Duration{0: 1, 0.5: 100, 0.99: 198, 1: 200} {
		if got := s.Quantile(q); got != want {
			t.Errorf("Quantile(%v) = %d, want %d", q, got, want)
		}
	}
}

func TestDrive(t *testing.T) {
	refused := errors.New("refused")
	call := func(_ context.Context, _ int, i int64) error {
		if i == 1000 {
			return refused
		}
		return nil
	}
	if s, err := Drive(t.Context(), 8, Counting(1000), call); err != nil || len(s.latencies) != 1000 {
		t.Errorf("1000 calls gave %d latencies, %v", len(s.latencies), err)
	}
	if _, err := Drive(t.Context(), 8, Counting(2000), call); !errors.Is(err, refused) {
		t.Errorf("one failed call gave %v", err)
	}
}

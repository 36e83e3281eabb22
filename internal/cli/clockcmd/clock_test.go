//go:build linux

package clockcmd

import (
	"fmt"
	"testing"
	"time"
)

func TestPrintedBoundStillHolds(t *testing.T) {
	for measured, want := range map[[2]time.Duration]string{
		{1499, 1000}:          "[+1µs 2µs 3 within the bound]",
		{-time.Second, 1}:     "[-1s 1µs 3 ahead]",
		{time.Minute, 20_000}: "[+1m0s 20µs 3 behind]",
	} {
		if got := fmt.Sprint(clockReport{Offset: &measured[0], Bound: &measured[1], Trips: 3}.cells()); got != want {
			t.Errorf("%v is shown as %s, want %s", measured, got, want)
		}
	}
}

package clustercmd

import (
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/kv/member"
)

func TestStatusShowsSkewAndWarnsOfALargeOne(t *testing.T) {
	text := Report{Name: "n1", Tolerates: new(1), Members: []member.Health{
		{Name: "n2", State: member.StateUp, Skew: 20 * time.Millisecond, SkewBound: 90 * time.Microsecond},
		{Name: "n3", State: member.StateUp, Skew: -3 * time.Second, SkewBound: 190 * time.Microsecond, Skewed: true},
	}}.outlook()
	for _, want := range []string{"+20ms ±100µs", "-3s ±200µs", "Warning: the clocks of n3 and n1 differ by 3s"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if strings.Count(text, "Warning") != 1 {
		t.Errorf("want one warning:\n%s", text)
	}
}

package health

import (
	"testing"
	"time"
)

func TestABucketEndsAtItsBound(t *testing.T) {
	var h Histogram
	h.Observe(0)
	for i := range h.Buckets {
		h.Observe(HistogramBound(i))
		h.Observe(HistogramBound(i) + time.Nanosecond)
	}
	for i, count := range h.Buckets {
		if count != 2 {
			t.Errorf("bucket %d holds %d, want 2", i, count)
		}
	}
	if want := uint64(2*len(h.Buckets) + 1); h.Count != want {
		t.Errorf("the count is %d, want %d", h.Count, want)
	}
}

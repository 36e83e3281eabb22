package health

import (
	"math/bits"
	"time"
)

// Histogram counts durations. Bucket i has those above the bound before, up to
// HistogramBound(i). Longer ones are only in Count and Sum.
type Histogram struct {
	Buckets [18]uint64
	Count   uint64
	Sum     time.Duration
}

const firstBound = 125 * time.Microsecond

// HistogramBound returns the upper bound of a bucket.
func HistogramBound(bucket int) time.Duration { return firstBound << bucket }

// Observe counts a duration.
func (h *Histogram) Observe(d time.Duration) {
	h.Count, h.Sum = h.Count+1, h.Sum+d
	if i := bits.Len64(uint64(max(d-1, 0) / firstBound)); i < len(h.Buckets) {
		h.Buckets[i]++
	}
}

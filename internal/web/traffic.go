package web

import (
	"maps"
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/etcdapi"
)

const (
	sampleInterval = time.Second
	maxSamples     = 300
)

// A sample is the traffic since the one before.
type sample struct {
	At int64 `json:"at"`
	// These are calls a second. Writes leaves out the failed ones.
	Reads  float64 `json:"reads"`
	Writes float64 `json:"writes"`
	Failed float64 `json:"failed"`
	// These are in milliseconds, and missing if there was no call.
	Median float64 `json:"median,omitempty"`
	P99    float64 `json:"p99,omitempty"`
}

// A trafficLog adds up the traffic of members that may come and go.
type trafficLog struct {
	at      time.Time
	counted map[Source]etcdapi.Traffic
	samples []sample
}

func (l *trafficLog) sample(now time.Time, locals []Local) {
	counted, fresh := map[Source]etcdapi.Traffic{}, etcdapi.Traffic{Within: map[time.Duration]uint64{}}
	for _, local := range locals {
		if local.Source == nil {
			continue
		}
		t, old := local.Source.Traffic(), l.counted[local.Source]
		counted[local.Source] = t
		fresh.Reads += t.Reads - old.Reads
		fresh.Writes += t.Writes - old.Writes
		fresh.Failed += t.Failed - old.Failed
		for bound, count := range t.Within {
			fresh.Within[bound] += count - old.Within[bound]
		}
	}
	if seconds := now.Sub(l.at).Seconds(); !l.at.IsZero() && seconds > 0 {
		l.samples = append(l.samples[max(len(l.samples)+1-maxSamples, 0):], sample{
			At: now.UnixMilli(), Reads: float64(fresh.Reads) / seconds, Failed: float64(fresh.Failed) / seconds,
			Writes: float64(fresh.Writes-min(fresh.Failed, fresh.Writes)) / seconds,
			Median: quantile(fresh, 0.5), P99: quantile(fresh, 0.99),
		})
	}
	l.at, l.counted = now, counted
}

func (l *trafficLog) since(at int64) []sample {
	return slices.DeleteFunc(append([]sample{}, l.samples...), func(s sample) bool { return s.At <= at })
}

// quantile is in milliseconds. It takes the calls to be spread evenly between two bounds.
func quantile(t etcdapi.Traffic, q float64) float64 {
	rank := q * float64(t.Reads+t.Writes)
	if rank == 0 {
		return 0
	}
	var low, below float64
	for _, bound := range slices.Sorted(maps.Keys(t.Within)) {
		high, within := bound.Seconds()*1000, float64(t.Within[bound])
		if within >= rank {
			return low + (high-low)*(rank-below)/(within-below)
		}
		low, below = high, within
	}
	return low
}

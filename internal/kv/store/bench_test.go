package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
)

var benchValue = make([]byte, 256)

// benchKey returns the nth of many distinct 20-byte keys, in scattered order.
func benchKey(n int) []byte { return fmt.Appendf(nil, "key/%016x", uint64(n)*0x9e3779b97f4a7c15) }

func fill(s *Store, from, to int) *Store {
	for n := from; n < to; n++ {
		s.Apply(machine.Command{Data: Encode(&Put{Key: benchKey(n), Value: benchValue})})
	}
	return s
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func BenchmarkPutNewKey(b *testing.B) {
	b.ReportAllocs()
	before := heapInUse()
	s := fill(New(), 0, b.N)
	b.StopTimer()
	start := time.Now()
	b.ReportMetric((heapInUse()-before)/float64(b.N), "heap-B/key")
	b.ReportMetric(float64(time.Since(start).Milliseconds()), "gc-ms")
	runtime.KeepAlive(s)
}

func BenchmarkPutHotKey(b *testing.B) {
	b.ReportAllocs()
	s, cmd := New(), machine.Command{Data: Encode(&Put{Key: benchKey(0), Value: benchValue})}
	for b.Loop() {
		s.Apply(cmd)
	}
}

// BenchmarkPage reads and counts the first 500 of 500,000 keys.
func BenchmarkPage(b *testing.B) {
	s := fill(fill(New(), 0, 500_000), 495_000, 505_000)
	for _, behind := range []int64{0, 10_000} {
		q := &Range{Span: span("key/", "key0"), Limit: 500, Revision: s.state.Revision() - behind}
		b.Run(fmt.Sprint("behind=", behind), func(b *testing.B) {
			for b.Loop() {
				if _, err := s.View().Range(q); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkSnapshot times each key of a snapshot that goes nowhere.
func BenchmarkSnapshot(b *testing.B) {
	frozen := fill(New(), 0, b.N).Freeze()
	runtime.GC()
	b.ResetTimer()
	if _, err := frozen.WriteTo(io.Discard); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkRestore times each key of a snapshot, read from a file.
func BenchmarkRestore(b *testing.B) {
	file, err := os.Create(filepath.Join(b.TempDir(), "snapshot"))
	if err != nil {
		b.Fatal(err)
	}
	size, err := fill(New(), 0, b.N).Freeze().WriteTo(file)
	if err != nil {
		b.Fatal(err)
	}
	before, s := heapInUse(), New()
	b.ResetTimer()
	if err := s.Restore(io.NewSectionReader(file, 0, size)); err != nil {
		b.Fatal(err)
	}
	b.StopTimer()
	b.ReportMetric((heapInUse()-before)/float64(s.state.live.Len()), "heap-B/key")
	if err := file.Close(); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkSweep times each version that compaction frees.
func BenchmarkSweep(b *testing.B) {
	before := heapInUse()
	s := fill(fill(New(), 0, b.N), 0, b.N)
	s.Advance(0)
	must(b, s, &Compact{Revision: s.state.Revision()})
	b.ResetTimer()
	batches := settle(s, time.Hour)
	b.StopTimer()
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(batches), "ms/batch")
	b.ReportMetric((heapInUse()-before)/float64(s.state.live.Len()), "heap-B/key")
}

// BenchmarkWatch times a put and its delivery to one of many watchers.
func BenchmarkWatch(b *testing.B) {
	for _, watchers := range []int{100, 10_000} {
		b.Run(fmt.Sprint("watchers=", watchers), func(b *testing.B) {
			r := newRig()
			for n := range watchers {
				r.stream.Create(Watch{Span: Span{Key: benchKey(n), End: append(benchKey(n), 0xff)}})
			}
			b.ResetTimer()
			for n := 0; n < b.N; n += 100 {
				fill(r.Store, n%watchers, n%watchers+100)
				r.route()
				r.stream.Sync()
				if _, err := r.stream.Next(r.View(), 1<<20, func(Weight) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkCompareAndPut is Kubernetes' update.
func BenchmarkCompareAndPut(b *testing.B) {
	s, k := fill(New(), 0, 10_000), Span{Key: benchKey(0)}
	cmd := machine.Command{Data: Encode(&Txn{
		If:   []Compare{{Span: k, Field: FieldModRevision, Relation: Greater}},
		Then: []Op{&Put{Key: k.Key, Value: make([]byte, 256)}}, Else: []Op{&Range{Span: k}},
	})}
	s.Apply(machine.Command{Data: Encode(&SetQuota{})})
	for b.Loop() {
		s.Apply(cmd)
	}
}

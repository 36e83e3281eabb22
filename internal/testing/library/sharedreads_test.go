package library

import (
	"context"
	"crypto/sha256"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
)

func TestSharedReadsOverlapAndAreFresh(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, _ engines.Kind, c cluster) {
		c[0].propose("x")
		m := c[1]
		// An Apply may come between two reads, and keep the second out until the first gives up.
		m.await("two reads at once", func() (met bool) {
			patience, entered := soon(t), make(chan struct{})
			var second sync.WaitGroup
			must(t, m.ReadShared(m.ctx, func() {
				equal(t, m.tape.text, "x")
				second.Go(func() { m.ReadLocalShared(func() { close(entered) }) })
				select {
				case <-entered:
					met = true
				case <-patience.Done():
				}
			}))
			second.Wait()
			return met
		})
		matches(t, m.ReadShared(cancelled(), func() { t.Error("it ran") }), context.Canceled)
	})
}

// A booth is a tape that reports any company of what must be alone with it.
type booth struct {
	tape
	t      *testing.T
	inside atomic.Int64 // readers count as 1
}

const wholeBooth = 1 << 32

func (b *booth) occupy(weight int64, fn func()) {
	if others := b.inside.Add(weight) - weight; others >= wholeBooth || others > 0 && weight == wholeBooth {
		b.t.Errorf("one of weight %#x entered beside %#x", weight, others)
	}
	fn()
	b.inside.Add(-weight)
}

func (b *booth) Apply(cmd synod.Command) (result []byte) {
	b.occupy(wholeBooth, func() { result = b.tape.Apply(cmd) })
	return result
}

func (b *booth) Freeze() (view io.WriterTo) {
	b.occupy(wholeBooth, func() { view = b.tape.Freeze() })
	return view
}

func (b *booth) Restore(r io.Reader) (err error) {
	b.occupy(wholeBooth, func() { err = b.tape.Restore(r) })
	return err
}

// Each reader stays until another has come, so that the machine is never free unless they are kept out.
func TestAStreamOfSharedReadsNeitherStarvesNorMeetsTheRest(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc")
	for _, m := range c {
		m.cfg.SnapshotAfter = 32 << 10
	}
	m, b := c.start()[2], &booth{t: t}
	m.stop()
	text := c[:2].outrun()
	m.startWith(b)

	ctx, cancel := context.WithCancel(m.ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	relief := make(chan struct{})
	linger := func() {
		select {
		case relief <- struct{}{}:
		default:
		}
		select {
		case <-relief:
		case <-time.After(5 * time.Millisecond):
		}
	}
	for range 4 {
		readers.Go(func() {
			for ctx.Err() == nil {
				m.ReadLocalShared(func() { b.occupy(1, linger) })
			}
		})
	}
	for range 10 {
		m.propose("y")
		must(t, m.Snapshot(m.ctx), m.Read(m.ctx, func() { b.occupy(wholeBooth, linger) }))
	}
	must(t, m.ReadShared(m.ctx, func() {
		equal(t, b.text, text+strings.Repeat("y", 10))
		equal(t, b.restores > 0, true)
	}))
}

// BenchmarkReads has 16 callers for each core read from one member. A read computes, or waits as for a disk.
func BenchmarkReads(b *testing.B) {
	node, page := startIdlers(b, 1), make([]byte, 64<<10)
	run := func(name string, read func(context.Context, func()) error, fn func()) {
		b.Run(name, func(b *testing.B) {
			b.SetParallelism(16)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := read(b.Context(), fn); err != nil {
						b.Error(err)
					}
				}
			})
		})
	}
	compute, wait := func() { sha256.Sum256(page) }, func() { time.Sleep(time.Millisecond) }
	run("computing/Read", node.Read, compute)
	run("computing/ReadShared", node.ReadShared, compute)
	run("waiting/Read", node.Read, wait)
	run("waiting/ReadShared", node.ReadShared, wait)
}

package dataflow

import (
	"fmt"

	"github.com/synod/synod/internal/base/wire"
)

// A putter carries out batches, and takes in the neighbours' puts. What has to wait does so
// in the line of a queue or of a flow.
type putter struct {
	*env
	queues      *queues
	neighbours  *neighbours
	scheduler   *scheduler
	termination *termination
	recordings  *recordings
	tracer      *tracer
}

func (pt *putter) fromOutside(b *Batch) {
	if b.Err = pt.scheduler.check(b); pt.termination.sealed {
		b.Err = ErrSealed
	}
	pt.apply(b)
}

// apply goes on with a batch that has been checked, until it is done, fails or has to wait.
// Setups come last, so that a gear which sets up its successor is slowed by a full queue.
func (pt *putter) apply(b *Batch) {
	for b.line = nil; b.Err == nil && b.next < len(b.Puts); b.next++ {
		if b.line, b.Err = pt.put(&b.Puts[b.next]); b.line != nil {
			b.line.push(waiter{batch: b})
			return
		}
	}
	for i := 0; b.Err == nil && i < len(b.Setups); i++ {
		pt.scheduler.setUp(b.Setups[i])
	}
	if b.task != nil {
		pt.scheduler.finish(b.task)
	} else {
		pt.out.Output(b)
	}
}

// put makes a put, or returns the line in which it has to wait.
func (pt *putter) put(p *Put) (*fifo[waiter], error) {
	l, err := pt.neighbours.resolve(p.To)
	switch {
	case err != nil:
		return nil, err
	case l != nil:
		return pt.putRemote(l, p)
	case len(pt.queues.byKey) >= MaxKeys && pt.queues.byKey[p.Key] == nil:
		return nil, tooManyKeys(p.Key)
	}
	q := pt.queues.get(p.Key)
	if !pt.queues.hasRoom(q) {
		return &q.line, nil
	}
	q.values.push(entry{Value: p.Value})
	return nil, nil
}

func tooManyKeys(key string) error {
	return fmt.Errorf("cannot put %q: a node may have %d keys in use at once", key, MaxKeys)
}

func (pt *putter) putRemote(l *link, p *Put) (*fifo[waiter], error) {
	v, err := pt.cfg.Codec.Export(p.Key, p.Value)
	if err != nil {
		return nil, err
	}
	f := l.flows[p.Key]
	if f == nil {
		if len(l.flows) >= MaxKeys {
			return nil, tooManyKeys(p.Key)
		}
		f = &flow{}
		l.flows[p.Key] = f
	}
	if f.spent >= pt.cfg.Window {
		return &f.line, nil
	}
	f.spent++
	m := append(make([]byte, 0, len(p.Key)+len(v.Type)+len(v.Data)+16), kindPut)
	m = appendValue(wire.AppendBytes(m, p.Key), v)
	l.send(pt.tracer.stamp(m, l, "put", p.Key), 1)
	return nil, nil
}

func (pt *putter) onPut(l *link, r *wire.Reader) {
	key, v, clock := r.Text(), readValue(r), readClock(r)
	if r.Finish() != nil {
		return
	}
	pt.tracer.receipt(l, clock, "put", key)
	pt.recordings.addInFlight(l, key, v)
	if q := pt.queues.get(key); pt.queues.hasRoom(q) {
		pt.queues.admit(q, l, v)
	} else {
		q.line.push(waiter{from: l, value: v})
	}
}

func (pt *putter) withdraw(b *Batch) {
	if b.line != nil {
		b.line.remove(func(w waiter) bool { return w.batch == b })
		b.Err = ErrWithdrawn
		pt.apply(b)
	}
}

func (pt *putter) onCredit(l *link, r *wire.Reader) {
	key, credits := r.Text(), r.Uint()
	f := l.flows[key]
	if r.Finish() != nil || f == nil || credits > uint64(f.spent) {
		r.Fail()
		return
	}
	f.spent -= int(credits)
	for f.spent < pt.cfg.Window && f.line.len() > 0 {
		pt.apply(f.line.pop().batch)
	}
	if f.spent == 0 {
		delete(l.flows, key)
	}
}

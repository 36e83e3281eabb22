package dataflow

import (
	"fmt"

	"github.com/synod/synod/internal/base/wire"
)

func (n *Node) fromOutside(b *Batch) {
	if b.Err = n.check(b); n.sealed {
		b.Err = ErrSealed
	}
	n.begin(b)
}

// begin applies a batch that has been checked.
func (n *Node) begin(b *Batch) {
	if b.Err != nil {
		n.conclude(b)
	} else {
		n.apply(b)
	}
}

// check finds the mistakes in a batch before any of it takes effect.
func (n *Node) check(b *Batch) error {
	for i := range b.Puts {
		if err := n.CheckLabel(b.Puts[i].To); err != nil {
			return err
		}
	}
	for _, g := range b.Setups {
		if err := n.checkGear(g); err != nil {
			return fmt.Errorf("cannot set up gear %q: %w", g.Name, err)
		}
	}
	if len(n.tasks)+len(b.Setups) > MaxGears && len(b.Setups) > 0 {
		return fmt.Errorf("a node may have %d gears set up at once", MaxGears)
	}
	return nil
}

// apply goes on with a batch until it is done or has to wait. Setups come last, so
// that a gear which sets up its successor is slowed by a full queue.
func (n *Node) apply(b *Batch) {
	for b.line = nil; b.next < len(b.Puts); b.next++ {
		if b.line, b.Err = n.put(&b.Puts[b.next]); b.Err != nil {
			n.conclude(b)
			return
		} else if b.line != nil {
			b.line.push(waiter{batch: b})
			return
		}
	}
	for _, g := range b.Setups {
		n.setUp(g)
	}
	n.conclude(b)
}

func (n *Node) conclude(b *Batch) {
	if b.task != nil {
		n.finish(b.task)
	} else {
		n.out.Output(b)
	}
}

// put makes a put, or returns the line in which it has to wait.
func (n *Node) put(p *Put) (*fifo[waiter], error) {
	l, err := n.resolve(p.To)
	switch {
	case err != nil:
		return nil, err
	case l != nil:
		return n.putRemote(l, p)
	case len(n.queues) >= MaxKeys && n.queues[p.Key] == nil:
		return nil, tooManyKeys(p.Key)
	}
	q := n.queue(p.Key)
	if !n.hasRoom(q) {
		return &q.line, nil
	}
	q.values.push(entry{Value: p.Value})
	return nil, nil
}

func tooManyKeys(key string) error {
	return fmt.Errorf("cannot put %q: a node may have %d keys in use at once", key, MaxKeys)
}

func (n *Node) putRemote(l *link, p *Put) (*fifo[waiter], error) {
	v, err := n.cfg.Codec.Export(p.Key, p.Value)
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
	if f.spent >= n.cfg.Window {
		return &f.line, nil
	}
	f.spent++
	m := append(make([]byte, 0, len(p.Key)+len(v.Type)+len(v.Data)+16), kindPut)
	m = appendValue(wire.AppendBytes(m, p.Key), v)
	n.send(l, n.stamp(m, l, "put", p.Key), 1)
	return nil, nil
}

func (n *Node) onPut(l *link, r *wire.Reader) {
	key, v, clock := r.Text(), readValue(r), readClock(r)
	if r.Finish() != nil {
		return
	}
	n.traceReceipt(l, clock, "put", key)
	n.recordInFlight(l, key, v)
	if q := n.queue(key); n.hasRoom(q) {
		n.admit(q, l, v)
	} else {
		q.line.push(waiter{from: l, value: v})
	}
}

func (n *Node) withdraw(b *Batch) {
	if b.line != nil {
		b.line.remove(func(w waiter) bool { return w.batch == b })
		b.line, b.Err = nil, ErrWithdrawn
		n.conclude(b)
	}
}

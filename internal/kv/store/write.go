package store

// A writer makes the changes of one revision.
type writer struct {
	*Store
	rev int64
}

// begin starts the next revision. It comes into being with its first change.
func (s *Store) begin() writer { return writer{s, s.state.Revision() + 1} }

// put sets a key, and returns the version that it replaced, if any.
func (w writer) put(p *Put) version {
	kv := KeyValue{Key: p.Key, Value: p.Value, Lease: p.Lease, CreateRevision: w.rev, ModRevision: w.rev, Version: 1}
	old, _ := w.state.live.Get(p.Key)
	if old != nil {
		prev := old.keyValue()
		kv.CreateRevision, kv.Version = prev.CreateRevision, prev.Version+1
		if p.IgnoreValue {
			kv.Value = prev.Value
		}
		if p.IgnoreLease {
			kv.Lease = prev.Lease
		}
		w.detach(old)
	}
	v := newVersion(&kv, w.state.history.changes.next)
	w.counts.Puts++
	w.counts.PutBytes += uint64(len(kv.Key) + len(kv.Value))
	replaced := old
	if old == nil {
		replaced, _ = w.state.dead.Delete(p.Key)
	}
	w.state.live.Set(v)
	if kv.Lease != 0 {
		w.state.attached.Set(attachment{kv.Lease, v})
	}
	w.record(change{made: v, replaced: replaced})
	return old
}

// remove deletes the key whose live version is old.
func (w writer) remove(old version) {
	w.state.live.Delete(old.key())
	w.detach(old)
	tombstone := newHead(old.key(), w.rev, w.state.history.changes.next)
	w.state.dead.Set(tombstone)
	w.record(change{made: tombstone, replaced: old})
}

// detach frees a version that is no longer live from its lease.
func (w writer) detach(old version) {
	if id := old.keyValue().Lease; id != 0 {
		w.state.attached.Delete(attachment{id, old})
	}
}

func (w writer) record(c change) {
	c.link()
	w.state.space.total += int64(len(c.made))
	w.state.space.retire(&c)
	w.state.history.changes.push(c)
	w.state.history.rev = w.rev
}

package store

import (
	"crypto/sha256"
	"hash/crc32"
	"io"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
)

// An Interrupt is asked now and then during long work, which ends if it gives an error.
type Interrupt func() error

// A Digest stands for a whole state.
type Digest [sha256.Size]byte

// Digest hashes the state's logical content. At cluster version 1 it hashes a snapshot
// instead, and the count of bytes, which that does not hold. Members' digests are equal
// only at the same place in the log. It fails only if it is interrupted.
func (v *View) Digest(interrupt Interrupt) (Digest, error) {
	h := sha256.New()
	if v.clusterVersion >= cluster.V2 {
		out := recordWriter{w: interruptible{interrupt, h}}
		v.writeContent(&out)
		out.flush()
		return Digest(h.Sum(nil)), out.err
	}
	h.Write(wire.AppendInt(nil, v.Bytes()))
	_, err := v.WriteTo(interruptible{interrupt, h})
	return Digest(h.Sum(nil)), err
}

type interruptible struct {
	interrupt Interrupt
	io.Writer
}

func (w interruptible) Write(b []byte) (int, error) {
	if err := w.interrupt(); err != nil {
		return 0, err
	}
	return w.Writer.Write(b)
}

// HashKV returns a checksum of a revision and the keys as they were then, or of the present
// unless rev is positive. No later write or compaction changes it.
//
// At cluster version 1 it is that of the last release, so that members can be compared. It
// then covers each revision since the last compaction, and so changes with the next.
func (v *View) HashKV(interrupt Interrupt, rev int64) (uint32, error) {
	rev, refusal := v.resolve(rev)
	if refusal != 0 {
		return 0, refusal
	}
	if v.clusterVersion < cluster.V2 {
		return checksum(interrupt, func(out *recordWriter) { v.writeKeys(out, rev) })
	}
	return checksum(interrupt, func(out *recordWriter) {
		out.write(appendInts(nil, rev))
		v.scan(Span{End: []byte{0}}, rev)(out.writeVisible)
	})
}

// Hash covers all revisions that can be read, the leases and the alarms. It leaves out log
// time, so it stays the same while nothing is written.
func (v *View) Hash(interrupt Interrupt) (uint32, error) {
	return checksum(interrupt, func(out *recordWriter) {
		if v.clusterVersion >= cluster.V2 {
			out.write(appendInts(nil, v.Revision())) // or an empty store's would be 0, which JSON leaves out
		}
		v.writeKeys(out, v.Revision())
		v.leases.Scan(func(l lease) bool { return out.write(appendInts(nil, l.id, l.ttl)) })
		for _, a := range v.alarms {
			out.write(appendAlarm(nil, a))
		}
	})
}

func checksum(interrupt Interrupt, write func(*recordWriter)) (uint32, error) {
	h := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	out := recordWriter{w: interruptible{interrupt, h}}
	write(&out)
	out.flush()
	return h.Sum32(), out.err
}

// writeKeys writes the keys as they were at the last compaction, and then each
// change up to rev.
func (v *View) writeKeys(out *recordWriter, rev int64) {
	base, changes := v.history.compacted, &v.history.changes
	if base > 0 {
		v.scan(Span{End: []byte{0}}, base)(out.writeVisible)
	}
	for serial, end := changes.endOf(base), changes.endOf(rev); serial < end && out.err == nil; serial++ {
		out.writeVisible(changes.at(serial))
	}
}

// writeVisible leaves out a version's serial and skip, as no client sees them.
func (w *recordWriter) writeVisible(v version) bool {
	return w.write(v[:serialOffset]) && w.write(v[keyLenOffset:])
}

// writeContent writes what a state means, for its digest from cluster version 2 on. That
// is all that decides an answer, now or later. It leaves out how the state lies in memory
// or in a snapshot, and how far the sweep has come, so those may change from release to
// release. What it writes never changes within a cluster version.
//
// Each list ends with an empty record.
func (v *View) writeContent(out *recordWriter) {
	h, changes := &v.history, &v.history.changes
	buf := appendInts(nil, h.rev, h.compacted, int64(v.now), v.lastLease, v.Bytes(), v.space.quota, v.space.excused)
	out.write(wire.AppendBool(buf, v.space.full))
	numbers := func(values ...int64) bool {
		buf = appendInts(buf[:0], values...)
		return out.write(buf)
	}
	for _, a := range v.alarms {
		numbers(int64(a.Kind), int64(a.Member))
	}
	out.write(nil)
	v.leases.Scan(func(l lease) bool { return numbers(l.id, l.ttl, int64(l.deadline)) })
	out.write(nil)

	// The values of the present keys come below, as part of the past or of a change.
	v.live.All(func(each version) bool { return numbers(each.revision()) && out.write(each.key()) })
	out.write(nil)
	v.dead.All(func(each version) bool {
		return each.revision() < h.compacted || numbers(each.revision()) && out.write(each.key())
	})
	out.write(nil)
	v.scan(Span{End: []byte{0}}, max(h.compacted, 0))(func(each version) bool {
		kv := each.keyValue()
		return numbers(kv.ModRevision, kv.CreateRevision, kv.Version, kv.Lease) && out.write(kv.Key) && out.write(kv.Value)
	})
	out.write(nil)
	// A watcher can still start at the compacted revision itself.
	for serial := changes.endOf(h.compacted - 1); serial < changes.next && out.err == nil; serial++ {
		kv := changes.at(serial).keyValue()
		numbers(kv.ModRevision, kv.CreateRevision, kv.Version, kv.Lease)
		out.write(kv.Key)
		out.write(kv.Value)
	}
	if !v.auth.IsInitial() {
		out.write(nil)
		out.write(v.sections())
	}
}

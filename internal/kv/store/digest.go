package store

import "github.com/synod/synod/internal/base/wire"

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
}

package store

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/keytree"
)

// A snapshot is a format byte and then records, each after its length in four
// bytes:
//
//	| format | header | sections | leases, by id | live, by key | dead, by key | replaced, by age |
//
// The header holds the counters, the length of each list, the alarms, the quota
// and the latest check. The last list has a record for each change in history,
// empty if it replaced nothing. Restoring only appends. The other indexes are
// rebuilt from the lists.
//
// A store that has never had a user or a role has no sections, and is written in the
// first format, which lacks that record.
const (
	snapshotFormat  = 1
	sectionedFormat = 2
	bufferSize      = 64 << 10
)

// The sections. Both are always there.
const (
	tagAuth wire.Tag = iota + 1
	tagAgenda
)

// listSizes is the number of records in each list of a snapshot.
type listSizes struct{ leases, live, dead uint64 }

// WriteTo writes v as a snapshot. Equal states give equal bytes.
func (v *View) WriteTo(w io.Writer) (int64, error) {
	out := recordWriter{w: w, buf: append(make([]byte, 0, 4<<10), v.format())}
	out.write(v.appendHeader(nil, listSizes{uint64(v.leases.Len()), uint64(v.live.Len()), uint64(v.dead.Len())}))
	if !v.auth.IsInitial() {
		out.write(v.sections())
	}
	var buf []byte
	v.leases.Scan(func(l lease) bool {
		buf = appendInts(buf[:0], l.id, l.ttl, int64(l.deadline))
		return out.write(buf)
	})
	out.writeAll(v.live)
	out.writeAll(v.dead)
	for q, serial := &v.history.changes, v.history.changes.first; serial < q.next && out.err == nil; serial++ {
		out.write(q.cell(serial).replaced)
	}
	out.flush()
	return out.written, out.err
}

// SnapshotBytes returns about how much WriteTo writes. Unlike [View.Bytes] it counts the history that is compacted
// and has yet to be swept. It leaves out users and roles, and the swept tombstones of keys that have been put since.
func (v *View) SnapshotBytes() int64 {
	const recordBytes = 4
	changes := &v.history.changes
	records := int64(v.live.Len()+v.dead.Len()) + int64(changes.next-changes.first)
	header := int64(len(v.appendHeader(nil, listSizes{})))
	return header + v.space.total - v.retiredBefore(changes.first) + recordBytes*records + leaseBytes*int64(v.leases.Len())
}

func (v *View) format() byte {
	if v.auth.IsInitial() {
		return snapshotFormat
	}
	return sectionedFormat
}

func (v *View) sections() []byte {
	return wire.AppendSection(wire.AppendSection(nil, tagAuth, v.auth.Encode()), tagAgenda, v.agenda.appendTo(nil))
}

func (v *View) appendHeader(b []byte, sizes listSizes) []byte {
	h := &v.history
	b = appendInts(b, h.rev, h.compacted, h.floor, v.sweep.target, int64(v.sweep.due), int64(v.now), v.lastLease)
	for _, n := range []uint64{h.changes.first, h.changes.next, v.sweep.mark, sizes.leases, sizes.live, sizes.dead} {
		b = wire.AppendUint(b, n)
	}
	b = wire.AppendList(b, v.alarms, appendAlarm)
	b = wire.AppendBool(appendInts(b, v.space.quota, v.space.excused), v.space.full)
	return appendCheck(b, &v.check)
}

func appendCheck(b []byte, a *CorruptionCheck) []byte {
	for _, m := range []Moment{a.Began, a.Agreed} {
		b = appendInts(wire.AppendUint(b, m.Slot), m.Revision, m.Time)
	}
	b = wire.AppendCount(b, len(a.Findings))
	for _, f := range a.Findings {
		if b = append(appendParticipant(b, f.Participant), byte(f.Verdict)); f.Verdict != Silent {
			b = append(b, f.digest[:]...)
		}
	}
	return b
}

func readCheck(r *wire.Reader) (a CorruptionCheck) {
	for _, m := range []*Moment{&a.Began, &a.Agreed} {
		*m = Moment{Slot: r.Uint(), Revision: r.Int(), Time: r.Int()}
	}
	for range r.CountUpTo(maxParticipants) {
		f := Finding{Participant: readParticipant(r), Verdict: readBelow(r, Differs+1)}
		if f.Verdict != Silent {
			f.digest = readDigest(r)
		}
		a.Findings = append(a.Findings, f)
	}
	return a
}

type recordWriter struct {
	w       io.Writer
	buf     []byte
	written int64
	touched byte // keeps the compiler from dropping the loads of writeAll
	err     error
}

// write adds a record, and reports whether all is well so far.
func (w *recordWriter) write(record version) bool {
	w.buf = append(binary.LittleEndian.AppendUint32(w.buf, uint32(len(record))), record...)
	if len(w.buf) >= bufferSize {
		w.flush()
	}
	return w.err == nil
}

// writeAll adds a tree's versions. They lie all over memory, so it first touches a
// run of them, for which the processor can wait all at once.
func (w *recordWriter) writeAll(tree *keytree.Tree[version]) {
	for run := range tree.Runs {
		for _, v := range run {
			w.touched += v[0] + v[len(v)/2] + v[len(v)-1]
		}
		for _, v := range run {
			if !w.write(v) {
				return
			}
		}
	}
}

func (w *recordWriter) flush() {
	if w.err == nil {
		var n int
		n, w.err = w.w.Write(w.buf)
		w.written += int64(n)
	}
	w.buf = w.buf[:0]
}

// Restore replaces the state with a snapshot's. If it fails, nothing has changed.
func (s *Store) Restore(r io.Reader) error {
	l := loader{in: bufio.NewReaderSize(r, bufferSize), view: emptyView()}
	l.view.limits = s.state.limits
	if err := l.load(); err != nil {
		return fmt.Errorf("reading the store's snapshot: %w", err)
	}
	s.holdPresent()
	s.setAuth(l.view.auth)
	*s = Store{state: l.view, holds: s.holds, counts: s.counts, publishAuth: s.publishAuth, fullness: s.fullness}
	s.noteAlarms()
	return nil
}

// A loader builds a view from a snapshot, and checks whatever later code would
// trip over.
type loader struct {
	in    *bufio.Reader
	view  View
	sizes listSizes
	last  version // to have entered a tree
	err   error   // the first fault
}

func (l *loader) load() error {
	format, err := l.in.ReadByte()
	if err != nil {
		return err
	}
	if format != snapshotFormat && format != sectionedFormat {
		return fmt.Errorf("it has format %d, and this release reads up to format %d", format, sectionedFormat)
	}
	if l.each(1, l.readHeader); format == sectionedFormat {
		l.each(1, l.readSections)
	}
	l.each(l.sizes.leases, l.addLease)
	l.each(l.sizes.live, l.addLive)
	l.each(l.sizes.dead, l.addDead)
	changes := &l.view.history.changes
	count := changes.next - changes.first
	changes.next = changes.first
	if l.each(count, l.addReplaced); l.err != nil {
		return l.err
	}
	if _, err := l.in.ReadByte(); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if err == nil || !l.rebuildHistory() {
		return wire.ErrMalformed
	}
	l.view.recount()
	return nil
}

// each passes n records to accept, which may keep them. After a fault it reads nothing.
func (l *loader) each(n uint64, accept func([]byte) bool) {
	for ; n > 0 && l.err == nil; n-- {
		switch record, err := l.record(); {
		case errors.Is(err, io.EOF):
			l.err = io.ErrUnexpectedEOF
		case err != nil:
			l.err = err
		case !accept(record):
			l.err = wire.ErrMalformed
		}
	}
}

func (l *loader) record() ([]byte, error) {
	const prefix = 4
	b, err := l.in.Peek(prefix)
	if err != nil {
		return nil, err
	}
	size := prefix + int64(binary.LittleEndian.Uint32(b))
	if size > bufferSize {
		// The length is only a claim, so memory is taken as the bytes arrive.
		var large bytes.Buffer
		if _, err := io.CopyN(&large, l.in, size); err != nil {
			return nil, err
		}
		return bytes.Clone(large.Bytes()[prefix:]), nil
	}
	if b, err = l.in.Peek(int(size)); err != nil {
		return nil, err
	}
	record := bytes.Clone(b[prefix:])
	_, err = l.in.Discard(int(size))
	return record, err
}

func (l *loader) readHeader(b []byte) bool {
	r, v, h := wire.NewReader(b), &l.view, &l.view.history
	h.rev, h.compacted, h.floor, v.sweep.target = r.Int(), r.Int(), r.Int(), r.Int()
	v.sweep.due, v.now, v.lastLease = time.Duration(r.Int()), time.Duration(r.Int()), r.Int()
	h.changes.first, h.changes.next, v.sweep.mark = r.Uint(), r.Uint(), r.Uint()
	l.sizes = listSizes{leases: r.Uint(), live: r.Uint(), dead: r.Uint()}
	v.alarms = wire.ReadList(r, r.Len(), func() Alarm { return readAlarm(r) })
	for i := 1; i < len(v.alarms); i++ {
		if compareAlarms(v.alarms[i-1], v.alarms[i]) >= 0 {
			return false
		}
	}
	v.space = space{quota: r.Int(), excused: r.Int(), full: r.Bool()}
	v.check = readCheck(r)
	const huge = math.MaxInt64 / 2 // no counter gets here, so none can overflow
	return r.Finish() == nil && len(v.alarms) <= v.limits.Alarms && v.space.quota >= 0 && ascending(0, v.space.excused, maxExcused) &&
		ascending(-1, h.floor, v.sweep.target, h.compacted, h.rev) && ascending(1, h.rev, huge) &&
		ascending(0, int64(h.changes.first), int64(v.sweep.mark), int64(h.changes.next), huge) &&
		ascending(0, int64(v.now), huge) && ascending(0, v.lastLease, firstLeaseID+huge)
}

func (l *loader) readSections(b []byte) bool {
	r, v, found := wire.NewReader(b), &l.view, 0
	r.Sections(func(tag wire.Tag, r *wire.Reader) {
		switch found++; tag {
		case tagAuth:
			if state, err := auth.Decode(r.Take(r.Len())); err == nil {
				v.auth = state
			}
		case tagAgenda:
			v.agenda = readAgenda(r)
		default:
			r.Fail()
		}
	})
	return r.Finish() == nil && found == int(tagAgenda) && !v.auth.IsInitial()
}

func ascending(values ...int64) bool { return slices.IsSorted(values) }

// extend adds v to tree, unless it does not follow the last that was added there.
func (l *loader) extend(tree *keytree.Tree[version], v version) bool {
	if tree.Len() > 0 && !byKey(l.last, v) {
		return false
	}
	l.last = v
	tree.Set(v)
	return true
}

func (l *loader) addLease(b []byte) bool {
	r := wire.NewReader(b)
	item := lease{id: r.Int(), ttl: r.Int(), deadline: time.Duration(r.Int())}
	l.view.deadlines.Set(item)
	last, follows := l.view.leases.Max()
	l.view.leases.Load(item)
	return r.Finish() == nil && item.id != 0 && ascending(minTTL, item.ttl, maxTTL) && (!follows || byID(last, item))
}

// admit reports whether a version is sound.
func (l *loader) admit(v version) bool {
	return v.wellFormed() && ascending(1, v.revision(), l.view.history.rev) && v.serial() < l.view.history.changes.next
}

func (l *loader) addDead(b []byte) bool {
	return l.admit(b) && version(b).tombstone() && l.extend(l.view.dead, b)
}

// addReplaced starts the next change in history. What it replaced must be older,
// so that following a key back comes to an end.
func (l *loader) addReplaced(b []byte) bool {
	if len(b) == 0 {
		b = nil
	} else if !l.admit(b) {
		return false
	}
	l.view.history.changes.push(change{replaced: b})
	return true
}

func (l *loader) addLive(b []byte) bool {
	v := version(b)
	if !l.admit(v) || v.tombstone() || !l.extend(l.view.live, v) {
		return false
	}
	id := v.keyValue().Lease
	if id != 0 {
		l.view.attached.Set(attachment{id, v})
	}
	return id == 0 || l.view.hasLease(id)
}

// rebuildHistory puts each version in the place that its serial names.
func (l *loader) rebuildHistory() bool {
	changes := &l.view.history.changes
	missing := changes.next - changes.first
	sound := true
	place := func(v version) bool {
		if v != nil && v.serial() >= changes.first {
			c := changes.cell(v.serial())
			sound = sound && c.made == nil
			c.made = v
			missing--
		}
		return true
	}
	l.view.live.All(place)
	l.view.dead.All(place)
	for serial := changes.first; serial < changes.next; serial++ {
		place(changes.cell(serial).replaced)
	}
	if !sound {
		return false
	}
	for serial := changes.first + 1; missing == 0 && serial < changes.next; serial++ {
		if changes.at(serial-1).revision() > changes.at(serial).revision() {
			return false
		}
	}
	return missing == 0
}

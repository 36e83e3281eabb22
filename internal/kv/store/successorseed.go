package store

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
)

// A Successor is a store that is ready to found a cluster, as the state of a dated seed.
// That is one byte, which says what becomes of the revision, and then a snapshot.
//
// Clusters that are restored from one backup know nothing of each other, so they take
// their numbers from the time of their bootstrap. Lease ids go on from its nanoseconds.
// The revision, if it is by the clock, goes on from its microseconds: no cluster makes a
// million revisions a second, and that stays below 2^53 until the year 2255.
type Successor struct {
	*View
	// ByClock says that the revision is yet to be set. All before it must be compacted.
	ByClock bool
}

// The first byte of a Successor is none that a snapshot could begin with.
const (
	revisionAsSaved byte = 0x80 + iota
	revisionByClock
)

var _ machine.FoundingMachine = (*Store)(nil)

// WriteTo writes what [Store.Found] reads.
func (s Successor) WriteTo(w io.Writer) (int64, error) {
	plan := revisionAsSaved
	if s.ByClock {
		plan = revisionByClock
	}
	if _, err := w.Write([]byte{plan}); err != nil {
		return 0, err
	}
	n, err := s.View.WriteTo(w)
	return 1 + n, err
}

// RevisionAt returns the first revision of a cluster that is founded at a time, from a
// state of the given revision. It fails if that would not be new.
func RevisionAt(at time.Time, saved int64) (int64, error) {
	const earliest = 2025 // a clock that has never been set shows less
	if at.Year() < earliest || at.UnixMicro() < saved {
		return 0, fmt.Errorf("the clock says %s, which gives no revision that is sure to be new after %d; "+
			"set the clock, or restore with a --bump-revision that passes every revision that a client has seen", at.UTC().Format(time.RFC3339), saved)
	}
	return at.UnixMicro(), nil
}

// Found turns a [Successor] into a snapshot. Only the header changes, so the rest is
// copied and not loaded.
func (*Store) Found(at time.Time, saved io.Reader, first io.Writer) error {
	l := loader{in: bufio.NewReaderSize(saved, bufferSize), view: emptyView()}
	var start [2]byte
	if _, err := io.ReadFull(l.in, start[:]); err != nil {
		return err
	}
	plan, format := start[0], start[1]
	if plan != revisionAsSaved && plan != revisionByClock || format != snapshotFormat {
		return errors.New("the restored state is not a store of this release; restore again")
	}
	var sizes listSizes
	if err := l.each(1, func(b []byte) bool { return l.readHeader(b, &sizes) }); err != nil {
		return err
	}
	v, h := &l.view, &l.view.history
	v.lastLease = max(v.lastLease, firstLeaseID+at.UnixNano())
	if plan == revisionByClock {
		rev, err := RevisionAt(at, h.rev)
		if err != nil {
			return err
		}
		h.rev, h.compacted, h.floor, v.sweep.target = rev, rev, rev, rev
	}
	out := recordWriter{w: first, buf: []byte{format}}
	out.write(v.appendHeader(nil, sizes))
	if out.flush(); out.err != nil {
		return out.err
	}
	_, err := io.Copy(first, l.in)
	return err
}

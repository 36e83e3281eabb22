package datadir

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
)

// One backup may found many clusters, none of which knows of the others. All that can
// put them in order is the wall clock. So the founder that writes the bootstrap record of a dated
// seed puts the time in it, in place of the end of the seed's digest:
//
//	0                          24     32
//	+--------------------------+------+
//	| digest                   | date |     nanoseconds since 1970, little-endian
//	+--------------------------+------+
//
// Every founder gives that date to its machine, to make the first state with. The others
// check it against their own clocks first, so that one wrong clock, or one traitor,
// cannot choose it.
const dateSize = 8

// maxFounderSkew is by how much the clocks of founders may differ.
const maxFounderSkew = time.Minute

func (s Seed) dated() bool { return !s.Restored.IsZero() }

// DatedDigest returns what the bootstrap record holds of a seed, if it is written at this moment.
func (s *StoredSeed) DatedDigest(clock func() time.Time) string {
	switch {
	case s == nil:
		return ""
	case !s.dated():
		return s.Digest
	}
	return string(binary.LittleEndian.AppendUint64([]byte(s.Digest), uint64(clock().UnixNano())))
}

func dateOf(c Bootstrap) time.Time {
	return time.Unix(0, int64(binary.LittleEndian.Uint64([]byte(c.Seed[sha256.Size-dateSize:])))).UTC()
}

// CheckDating returns an error, to follow "was restored", if a member cannot date the seed.
func (s Seed) CheckDating(m machine.StateMachine, clock func() time.Time) error {
	_, dates := m.(machine.FoundingMachine)
	switch {
	case !s.dated():
	case !dates || clock == nil:
		return errors.New("for a machine with a Found method, which this one lacks")
	case clock().Before(s.Restored.Add(-maxFounderSkew)):
		return fmt.Errorf("at %s, and the clock says %s; set it right, or restore again if it was wrong then", stamp(s.Restored), stamp(clock()))
	}
	return nil
}

// checkDate takes any date from the restore until now, since the founder that chose it
// may have been waiting.
func (s Seed) checkDate(date, now time.Time) error {
	if date.Before(s.Restored.Add(-maxFounderSkew)) || date.After(now.Add(maxFounderSkew)) {
		return fmt.Errorf("it dates the bootstrap at %s, but by this member's clock that lies between %s and %s; "+
			"set the founders' clocks right, and restore each again", stamp(date), stamp(s.Restored), stamp(now))
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

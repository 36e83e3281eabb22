package datadir

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// A restored directory holds one file, the seed: a machine's state, and nothing of
// the members, sessions or log that led to it. Its member is blank, and bootstraps a
// cluster like any other, so that cluster has a new id and no past. Three rules
// make every member begin with the same state:
//
//   - The bootstrap record holds the seed's digest, so only equal seeds bootstrap together.
//   - A founder turns its seed into a snapshot before it saves the bootstrap record. Whoever
//     comes later is sent a snapshot, as if the log had been released.
//   - A member with a seed adopts only a bootstrap record that was written with it. So it
//     never trades its state for that of a survivor, or of an earlier restore.
//
// Founders are restored apart, so a seed cannot hold what must differ from one bootstrap
// to the next. For that a seed is dated: see dateSize.

// A seed is written in format 1 unless it has requests or is dated.
const seedVersion = 2

// A Seed describes a state to bootstrap a cluster with. It is stored in a snapshot's frame:
//
//	meta      version time name engine token count (name addr)... restored size
//	body      requests state
//
// where size is that of the requests. Format 1 has neither restored nor size.
type Seed struct {
	// Time is the log time that the cluster goes on from.
	Time time.Duration
	// Requests are the request ids that were recovered from the old cluster.
	Requests []byte
	// Restored, unless zero, is the wall clock's time, and makes the seed a dated one.
	Restored time.Time
	// Name and Engine, unless empty, are the only ones that the member may have.
	Name, Engine string
	// Token and Peers, unless empty, take the place of those in its Config.
	Token string
	Peers []Peer
}

func (s Seed) plain() bool { return len(s.Requests) == 0 && !s.dated() }

func (s Seed) encode() []byte {
	b := wire.AppendBytes(wire.AppendBytes(wire.AppendInt([]byte{seedVersion}, s.Time), s.Name), s.Engine)
	b = AppendPeers(wire.AppendBytes(b, s.Token), s.Peers)
	if s.plain() {
		b[0] = 1
		return b
	}
	var restored int64
	if s.dated() {
		restored = max(s.Restored.UnixNano(), 1)
	}
	return wire.AppendInt(wire.AppendInt(b, restored), int64(len(s.Requests)))
}

// decodeSeed leaves the state in body.
func decodeSeed(meta []byte, body io.Reader) (_ Seed, err error) {
	in := wire.NewReader(meta)
	format := in.Byte()
	if format == 0 || format > seedVersion {
		return Seed{}, fmt.Errorf("it has format %d, and this release reads up to format %d", format, seedVersion)
	}
	s := Seed{Time: time.Duration(in.Int()), Name: in.Text(), Engine: in.Text(), Token: in.Text(), Peers: ReadPeers(in)}
	if format > 1 {
		if restored := in.Int(); restored != 0 {
			s.Restored = time.Unix(0, restored)
		}
		s.Requests, err = io.ReadAll(io.LimitReader(body, in.Int()))
	}
	return s, cmp.Or(err, in.Finish())
}

// Check returns an error if the requests are not what a recovery gave.
func (s Seed) Check() error {
	if _, err := apply.Seeded(engine.SnapshotMeta{}, s.Requests); err != nil {
		return fmt.Errorf("the request ids are not those of a recovery: %w", err)
	}
	return nil
}

// Occupant returns one of a directory's files that rules out a seed, if there is
// one. What a restore that was cut short has left does not.
func Occupant(names []string) (name string, occupied bool) {
	return lists.Find(names, func(name string) bool { return name != seedScratchName })
}

// HasSeed reports whether a directory with these files has been restored, and is yet to bootstrap.
func HasSeed(names []string) bool { return slices.Contains(names, seedName) }

// WriteSeed writes a seed to a directory that has no Occupant. Until that is done, no
// member will start there, even after a failure: it would start empty.
func WriteSeed(disk process.Disk, s Seed, state io.WriterTo) error {
	_, err := snapshot.Write(disk, seedScratchName, s.encode(), func(w io.Writer) error {
		if err := disk.SyncDir(); err != nil {
			return err
		}
		if _, err := w.Write(s.Requests); err != nil {
			return err
		}
		_, err := state.WriteTo(w)
		return err
	})
	if err == nil {
		return CommitFile(disk, seedScratchName, seedName)
	}
	return errors.Join(err, WithFile(disk.Create, seedScratchName, process.File.Sync), disk.SyncDir())
}

// StoredSeed is a seed that has been verified.
type StoredSeed struct {
	Seed
	Digest string // of all that founders must share
	// Fingerprint begins the SHA-256 of the state alone, for operators to compare.
	Fingerprint string
}

// readSeed verifies the seed. On the way, use may read its state.
func readSeed(disk process.Disk, use func(state io.Reader) error) (*StoredSeed, error) {
	s, digest := new(StoredSeed), sha256.New()
	_, err := snapshot.Read(disk, seedName, func(meta []byte, body io.Reader) (err error) {
		if s.Seed, err = decodeSeed(meta, body); err == nil {
			err = use(io.TeeReader(body, digest))
		}
		if err == nil {
			_, err = io.Copy(digest, body)
		}
		return err
	})
	s.Fingerprint = fmt.Sprintf("%.8x", digest.Sum(nil))
	digest.Write(wire.AppendWord(nil, uint64(s.Time)))
	s.Digest = string(digest.Sum(nil))
	if !s.plain() {
		whole := sha256.Sum256(append([]byte(s.Digest), s.Requests...))
		s.Digest = string(whole[:])
	}
	if s.dated() {
		s.Digest = s.Digest[:sha256.Size-dateSize]
	}
	return s, err
}

// ErrUnfinishedRestore says that a directory holds a part of a seed.
var ErrUnfinishedRestore = errors.New("a restore that did not finish")

// LoadSeed verifies the directory's seed. It returns nil if there is none.
func LoadSeed(disk process.Disk) (*StoredSeed, error) {
	switch names, err := disk.List(); {
	case err != nil:
		return nil, err
	case HasSeed(names):
		return readSeed(disk, func(io.Reader) error { return nil })
	case slices.Contains(names, seedScratchName):
		return nil, ErrUnfinishedRestore
	}
	return nil, nil
}

var errRestored = errors.New("it belongs to a running cluster, and this member was restored to bootstrap a new one; " +
	"stop that peer, or start this member with an empty directory to join it")

// Vet returns an error unless a blank member with this seed, or with none, may
// adopt a bootstrap record.
func (s *StoredSeed) Vet(c Bootstrap, self engine.NodeID, clock func() time.Time) error {
	switch {
	case s == nil:
		return nil
	case !engine.Includes(c.Founders, self) || len(c.Seed) != sha256.Size || !strings.HasPrefix(c.Seed, s.Digest):
		return errRestored
	case s.dated():
		return s.checkDate(dateOf(c), clock())
	}
	return nil
}

// WriteSnapshot writes the cluster's first snapshot, in the same bytes on every founder.
func (s *StoredSeed) WriteSnapshot(disk process.Disk, owner engine.NodeID, c Bootstrap, m machine.StateMachine) error {
	return s.writeSnapshot(disk, owner, c, func(w io.Writer) error {
		again, err := readSeed(disk, func(state io.Reader) error {
			if s.dated() {
				return m.(machine.FoundingMachine).Found(dateOf(c), state, w)
			}
			_, err := io.Copy(w, state)
			return err
		})
		if err == nil && again.Digest != s.Digest {
			err = errors.New("the restored state has been replaced while the member ran")
		}
		return err
	})
}

func (s Seed) writeSnapshot(disk process.Disk, owner engine.NodeID, c Bootstrap, writeState func(io.Writer) error) error {
	frozen, err := apply.Seeded(engine.SeedSnapshot(c.Founders, s.Time), s.Requests)
	if err != nil {
		return err
	}
	scratch := ScratchName(owner, "taken")
	_, err = snapshot.Write(disk, scratch, frozen.EncodeMeta(), func(w io.Writer) error {
		if err := frozen.WriteBody(w); err != nil {
			return err
		}
		return writeState(w)
	})
	if err != nil {
		return err
	}
	return CommitFile(disk, scratch, SnapshotName(owner, engine.SeedSlot))
}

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

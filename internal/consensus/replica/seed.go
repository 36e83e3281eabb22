package replica

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// A restored directory holds one file, the seed: a machine's state, and nothing of
// the members, sessions or log that led to it. Its member is blank, and founds a
// cluster like any other, so that cluster has a new id and no past. Three rules
// make every member begin with the same state:
//
//   - The charter holds the seed's digest, so only equal seeds found together.
//   - A founder turns its seed into a snapshot before it saves the charter. Whoever
//     comes later is sent a snapshot, as if the log had been released.
//   - A member with a seed adopts only a charter that was written with it. So it
//     never trades its state for that of a survivor, or of an earlier restore.
//
// Founders are restored apart, so a seed cannot hold what must differ from one founding
// to the next. For that a seed is dated: see dating.go.

// A seed is written in format 1 unless it has requests or is dated.
const seedVersion = 2

// A Seed describes a state to found a cluster with. It is stored in a snapshot's frame:
//
//	meta      version time name engine token count (name addr)... restored size
//	body      requests state
//
// where size is that of the requests. Format 1 has neither restored nor size.
type Seed struct {
	// Time is the log time that the cluster goes on from.
	Time time.Duration
	// Requests are those of [Salvaged].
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
	b = wire.AppendCount(wire.AppendBytes(b, s.Token), len(s.Peers))
	for _, p := range s.Peers {
		b = wire.AppendBytes(wire.AppendBytes(b, p.Name), p.Addr)
	}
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
	s := Seed{Time: time.Duration(in.Int()), Name: in.Text(), Engine: in.Text(), Token: in.Text()}
	for range in.CountUpTo(engine.MaxMembers) {
		s.Peers = append(s.Peers, Peer{Name: in.Text(), Addr: process.Address(in.Text())})
	}
	if format > 1 {
		if restored := in.Int(); restored != 0 {
			s.Restored = time.Unix(0, restored)
		}
		s.Requests, err = io.ReadAll(io.LimitReader(body, in.Int()))
	}
	return s, cmp.Or(err, in.Finish())
}

// Check returns an error if the requests are not what a salvage gave.
func (s Seed) Check() error {
	if _, err := apply.Seeded(engine.Checkpoint{}, s.Requests); err != nil {
		return fmt.Errorf("the request ids are not those of a recovery: %w", err)
	}
	return nil
}

// Occupant returns one of a directory's files that rules out a seed, if there is
// one. What a restore that was cut short has left does not.
func Occupant(names []string) (name string, occupied bool) {
	for _, name := range names {
		if name != seedScratchName {
			return name, true
		}
	}
	return "", false
}

// Sow writes a seed to a directory that has no Occupant. Until that is done, no
// member will start there, even after a failure: it would start empty.
func Sow(disk process.Disk, s Seed, state io.WriterTo) error {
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
		return commitFile(disk, seedScratchName, seedName)
	}
	return errors.Join(err, withFile(disk.Create, seedScratchName, process.File.Sync), disk.SyncDir())
}

// A seedFile is a seed that has been verified.
type seedFile struct {
	Seed
	digest string // of all that founders must share
	// fingerprint begins the SHA-256 of the state alone, for operators to compare.
	fingerprint string
}

// readSeed verifies the seed. On the way, use may read its state.
func readSeed(disk process.Disk, use func(state io.Reader) error) (*seedFile, error) {
	s, digest := new(seedFile), sha256.New()
	_, err := snapshot.Read(disk, seedName, func(meta []byte, body io.Reader) (err error) {
		if s.Seed, err = decodeSeed(meta, body); err == nil {
			err = use(io.TeeReader(body, digest))
		}
		if err == nil {
			_, err = io.Copy(digest, body)
		}
		return err
	})
	s.fingerprint = fmt.Sprintf("%.8x", digest.Sum(nil))
	digest.Write(wire.AppendWord(nil, uint64(s.Time)))
	s.digest = string(digest.Sum(nil))
	if !s.plain() {
		whole := sha256.Sum256(append([]byte(s.digest), s.Requests...))
		s.digest = string(whole[:])
	}
	if s.dated() {
		s.digest = s.digest[:sha256.Size-dateSize]
	}
	return s, err
}

// lookForSeed is the end of a blank member's first job. Its completion calls next,
// unless the directory has a seed that is of no use to this member.
func (r *Replica) lookForSeed(disk process.Disk, next completion) (completion, error) {
	names, err := disk.List()
	var s *seedFile
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(names, seedName):
		s, err = readSeed(disk, func(io.Reader) error { return nil })
	case slices.Contains(names, seedScratchName):
		return func() {
			r.halt(fmt.Errorf("data directory %s holds a restore that did not finish; run the restore again", r.cfg.Dir))
		}, nil
	default:
		return next, nil
	}
	if isDamage(err) {
		return func() { r.halt(fmt.Errorf("%w (%s: %w); remove it and restore again", ErrDamaged, r.cfg.Dir, err)) }, nil
	}
	return func() {
		if err := r.takeSeed(s); err != nil {
			r.halt(fmt.Errorf("data directory %s was restored %w", r.cfg.Dir, err))
		} else {
			next()
		}
	}, err
}

// takeSeed makes this member a founder of the cluster that the seed describes.
func (r *Replica) takeSeed(s *seedFile) error {
	cfg, peers := &r.cfg, s.Peers
	if len(peers) == 0 {
		peers = cfg.Peers
	}
	own := slices.IndexFunc(peers, func(p Peer) bool { return p.Name == cfg.Self.Name })
	unlisted := func(p Peer) bool { return !slices.Contains(cfg.Peers, p) }
	_, archives := cfg.Machine.(machine.ArchivingMachine)
	switch {
	case archives:
		return errors.New("without the archive that this machine keeps, and so would lack its history; " +
			"start it on a directory that a member has run in, or on an empty one")
	case cfg.Observer:
		return errors.New("to found a cluster, which an observer cannot; start it with an empty directory")
	case s.Name != "" && s.Name != cfg.Self.Name:
		return fmt.Errorf("for member %q; start it under that name", s.Name)
	case s.Engine != "" && s.Engine != cfg.EngineName:
		return fmt.Errorf("for engine %q; start it with that engine", s.Engine)
	case own < 0:
		return fmt.Errorf("for a cluster that has no member %q", cfg.Self.Name)
	case len(peers) == 1 && !r.wary():
		peers = []Peer{cfg.Self} // nobody has yet to find it
	case peers[own] != cfg.Self:
		return fmt.Errorf("with %q at the peer address %s, so the others would not find it at %s", cfg.Self.Name, peers[own].Addr, cfg.Self.Addr)
	case r.wary() && (len(peers) != len(cfg.Peers) || slices.ContainsFunc(peers, unlisted)):
		return errors.New("with other voters than this member was started with")
	}
	if err := s.checkDating(cfg); err != nil {
		return err
	}
	cfg.Peers, cfg.Token, cfg.Join = peers, cmp.Or(s.Token, cfg.Token), false
	r.founding.seed = s
	r.out.Log(slog.LevelInfo, "founding a new cluster from a restored state", "state", s.fingerprint, "founders", len(peers))
	return nil
}

var errRestored = errors.New("it belongs to a running cluster, and this member was restored to found a new one; " +
	"stop that peer, or start this member with an empty directory to join it")

// vetCharter returns an error unless a blank member with this seed, or with none, may
// adopt a charter.
func (s *seedFile) vetCharter(c charter, self engine.NodeID, cfg *Config) error {
	switch {
	case s == nil:
		return nil
	case !engine.Includes(c.founders, self) || len(c.seed) != sha256.Size || !strings.HasPrefix(c.seed, s.digest):
		return errRestored
	case s.dated():
		return s.checkDate(dateOf(c), cfg.WallClock())
	}
	return nil
}

// plant writes the cluster's first snapshot, in the same bytes on every founder.
func (s *seedFile) plant(disk process.Disk, owner engine.NodeID, c charter, m machine.StateMachine) error {
	frozen, err := apply.Seeded(engine.SeedCheckpoint(c.founders, s.Time), s.Requests)
	if err != nil {
		return err
	}
	scratch := scratchName(owner, "taken")
	_, err = snapshot.Write(disk, scratch, frozen.Meta(), func(w io.Writer) error {
		if err := frozen.WriteBody(w); err != nil {
			return err
		}
		again, err := readSeed(disk, func(state io.Reader) error {
			if s.dated() {
				return m.(machine.FoundingMachine).Found(dateOf(c), state, w)
			}
			_, err := io.Copy(w, state)
			return err
		})
		if err == nil && again.digest != s.digest {
			err = errors.New("the restored state has been replaced while the member ran")
		}
		return err
	})
	if err != nil {
		return err
	}
	return commitFile(disk, scratch, snapshotName(owner, engine.SeedSlot))
}

// Package offline recovers a machine's state from the directories of stopped members, for a
// cluster that has lost its quorum for good. It changes nothing in them.
//
//rules:class pure
package offline

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/lineage"
	"github.com/synod/synod/internal/consensus/replica/wal"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// A Survivor is the directory of a stopped member.
type Survivor struct {
	// Dir is what messages call it.
	Dir  string
	Disk process.Disk
	// Limits are those that it ran with, if a simulator chose them.
	Limits apply.Limits
}

// Recovered says what the directories of stopped members held.
type Recovered struct {
	Engine    string
	ClusterID uint64
	// Survivors are in the order in which they were given.
	Survivors []Holding
	// Membership is the last that any of them knew to be decided.
	Membership engine.Membership
	// Epoch is the last that any took part in.
	Epoch uint64
	// The slots through Snapshot came from one, and those through Decided were known
	// to be final. Last is the highest that is known to be in use.
	Snapshot, Decided, Last engine.Slot
	// Undecided counts the later slots that were run, and Commands what they ran.
	Undecided, Commands int
	// Superseded counts the commands that are only in [engine.Tail.Superseded].
	Superseded int
	// Time is the log time that the machine has reached.
	Time time.Duration
	// Requests are the request ids that it has run, for a [datadir.Seed].
	Requests []byte
	// Doubt matches replica.ErrQuarantined if the state that it began from is known to be unsound.
	Doubt error
}

// A Holding says whose directory a survivor is, and how far it had come.
type Holding struct {
	Name    string
	Decided engine.Slot
}

// ErrHoldsNothing says that the survivors are blank, or have only the end of a log.
var ErrHoldsNothing = errors.New("no member there had yet received a cluster's data")

var (
	errDiverged     = errors.New("its state has differed from the other voters'")
	errTwoHistories = errors.New("so they hold two histories, which cannot be merged; keep both, recover from each side apart, and compare the results")
	errArchive      = errors.New("the machine has an archive, such as a ledger's blocks, which cannot be carried to a new cluster")
)

// Recover gives an empty machine all that the survivors of one cluster hold between
// them, and writes nothing. That includes the slots which none learnt to be decided: a
// quorum may have had them, and their callers may have been answered. It gives up
// once proceed, which it calls before each slot, returns an error.
func Recover(survivors []Survivor, m machine.StateMachine, proceed func() error) (_ Recovered, err error) {
	if _, archives := m.(machine.ArchivingMachine); archives {
		return Recovered{}, errArchive
	}
	if len(survivors) == 0 || len(survivors) > engine.MaxMembers {
		return Recovered{}, fmt.Errorf("it takes 1 to %d directories, and was given %d", engine.MaxMembers, len(survivors))
	}
	var all survivorLogs
	defer func() {
		for _, r := range all {
			err = errors.Join(err, r.journal.Close())
		}
	}()
	for _, s := range survivors {
		r, err := openSurvivor(s, proceed)
		if err == nil {
			all = append(all, r)
		}
		if err == nil && r.Diverged && len(survivors) > 1 {
			err = errDiverged
		}
		if err != nil && len(survivors) > 1 {
			return Recovered{}, fmt.Errorf("%q: %w; to go on without that directory, leave it out", s.Dir, err)
		} else if err != nil {
			return Recovered{}, err
		}
	}
	if err := all.compare(); err != nil {
		return Recovered{}, err
	}
	return all.run(m)
}

// survivorLog is a survivor that has been read.
type survivorLog struct {
	Survivor
	datadir.Contents
	wal.Replay
	journal *journal.Journal
	self    datadir.Identity
	decided engine.Slot
	proceed func() error
}

func openSurvivor(s Survivor, proceed func() error) (*survivorLog, error) {
	self, err := datadir.LoadIdentity(s.Disk)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("it has no %q file, so no member has run there", datadir.IdentityName)
	case err != nil:
		return nil, err
	case len(self.Bootstrap.Founders) == 0:
		return nil, ErrHoldsNothing
	}
	names, err := s.Disk.List()
	if err != nil || slices.Contains(names, datadir.ArchiveName(self.ID)) {
		return nil, cmp.Or(err, errArchive)
	}
	r := &survivorLog{Survivor: s, self: self, proceed: proceed}
	return r, r.inspect()
}

// inspect is a boot that changes nothing. The engine is nobody's, so it signs
// nothing, and whatever it wants done is ignored.
func (r *survivorLog) inspect() error {
	kind, err := engines.Find(r.self.Engine)
	if err != nil {
		return err
	}
	r.Out = new(engine.Output)
	r.Engine = kind.New(engine.Config{Out: r.Out, Rand: rand.New(rand.NewPCG(0, 0)), ElectionTimeout: time.Second})
	if r.Contents, err = datadir.Read(r.Disk, r.self); err != nil {
		return err
	}
	if r.journal, err = journal.Inspect(r.Disk, uint64(r.self.ID), r.Visit); err != nil {
		return err
	}
	if err := r.Engine.Start(0, r.Meta); err != nil {
		return errors.Join(fmt.Errorf("%w: %w", journal.ErrDamaged, err), r.journal.Close())
	}
	r.decided = r.Engine.Status().Decided
	return nil
}

func (r *survivorLog) batchOf(write engine.WriteSeq) ([]byte, error) {
	if err := r.proceed(); err != nil || write == 0 {
		return nil, err
	}
	record, err := r.journal.Read(r.Records[write-1].Location)
	return record.Batch, err
}

// eachDecided visits the decided slots after the snapshot.
func (r *survivorLog) eachDecided(visit func(engine.Decision, []byte) error) error {
	for slot := r.Meta.Slot + 1; slot <= r.decided; slot++ {
		d := r.Engine.Decision(slot)
		batch, err := r.batchOf(d.Write)
		if err == nil {
			err = visit(d, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// survivorLogs are all the survivors.
type survivorLogs []*survivorLog

// compare returns an error unless the survivors are of one cluster, and of one history.
func (all survivorLogs) compare() error {
	if len(all) == 1 {
		return nil
	}
	first, seen := all[0], testimonies{}
	for _, r := range all {
		if a, b := first.self.Cluster, r.self.Cluster; a != b || first.self.Engine != r.self.Engine {
			return fmt.Errorf("%q is of cluster %x, and %q of cluster %x; give the directories of one cluster only", first.Dir, a, r.Dir, b)
		}
		// Only the snapshots of an engine that expects lies must be equal byte for byte.
		covered := testimony{by: r, position: r.Meta.Position}
		if len(r.self.Bootstrap.Keys) > 0 {
			covered.snapshot = r.Meta.Digest
		}
		if err := seen.add(covered); err != nil {
			return err
		}
		if err := r.eachDecided(func(d engine.Decision, batch []byte) error {
			return seen.add(testimony{by: r, position: d.Position, batch: sha256.Sum256(batch)})
		}); err != nil {
			return err
		}
	}
	return all.compareLineages()
}

// compareLineages judges as running members do, which reaches behind a snapshot. Where
// that has no lineage, a survivor may still have been found to conflict while it ran.
func (all survivorLogs) compareLineages() error {
	for _, r := range all {
		state, err := r.decidedState(noMachine{})
		if err != nil {
			return err
		}
		claim := lineage.NewHistory(r.Engine, r.Meta).Claim(state.Report().Recent)
		for _, judge := range all {
			foundEarlier := r.Conflicting && !judge.Conflicting && r.decided < judge.Meta.Slot
			if foundEarlier || lineage.NewHistory(judge.Engine, judge.Meta).Contradicts(claim) {
				return fmt.Errorf("the log of %q conflicts with that of %q, %w", r.Dir, judge.Dir, errTwoHistories)
			}
		}
	}
	return nil
}

// noMachine lets a log be run for the sake of its sessions.
type noMachine struct{}

func (noMachine) Apply(machine.Command) []byte { return nil }
func (noMachine) Freeze() io.WriterTo          { return new(bytes.Reader) }

func (noMachine) Restore(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	return err
}

// A testimony is what a survivor has for a decided slot. A digest that it lacks is zero.
type testimony struct {
	by              *survivorLog
	position        engine.Position
	batch, snapshot [sha256.Size]byte
}

type testimonies map[engine.Slot][]testimony

func (seen testimonies) add(t testimony) error {
	differ := func(a, b [sha256.Size]byte) bool {
		return a != b && a != [sha256.Size]byte{} && b != [sha256.Size]byte{}
	}
	slot := t.position.Slot
	for _, other := range seen[slot] {
		if other.position != t.position || differ(other.batch, t.batch) || differ(other.snapshot, t.snapshot) {
			return fmt.Errorf("%q and %q have decided slot %d differently, %w", other.by.Dir, t.by.Dir, slot, errTwoHistories)
		}
	}
	seen[slot] = append(seen[slot], t)
	return nil
}

// run applies the decided slots of the survivor that has the most, and then the tail
// that all make up together.
func (all survivorLogs) run(m machine.StateMachine) (Recovered, error) {
	s := Recovered{Engine: all[0].self.Engine, ClusterID: all[0].self.Cluster}
	var started []engine.Engine
	base := all[0]
	for _, r := range all {
		s.Survivors, started = append(s.Survivors, Holding{Name: r.self.Name, Decided: r.decided}), append(started, r.Engine)
		if s.Epoch = max(s.Epoch, r.Engine.Status().Epoch); r.decided > s.Decided {
			base, s.Decided = r, r.decided
		}
	}
	tail := base.Engine.(engine.TailRecoverer).RecoverTail(started)
	if s.Decided == 0 && (len(tail.Kept) == 0 || tail.Kept[0].Slot != 1) {
		return Recovered{}, ErrHoldsNothing // or only the end of a log whose start it was waiting for
	}
	state, err := base.decidedState(m)
	if err != nil {
		return Recovered{}, err
	}
	rest := state.Recover(all.describe(tail, state.Report().Membership))
	if err := all.each(tail.Kept, rest.Apply); err != nil {
		return Recovered{}, err
	}
	if err := cmp.Or(all.each(tail.Superseded, rest.Omit), state.Flush()); err != nil {
		return Recovered{}, err
	}
	report := state.Report()
	s.Snapshot, s.Last, s.Undecided = base.Meta.Slot, tail.Last, len(tail.Kept)
	s.Membership, s.Time, s.Requests = report.Membership, report.Time, rest.Requests()
	s.Commands, s.Superseded = rest.Commands, rest.Omitted
	if doubt := base.doubt(m, s.Membership); doubt != nil {
		s.Doubt = unsoundError{fmt.Sprintf("the state of %q is unsound: %v", base.self.Name, doubt)}
	}
	return s, nil
}

// describe is sure of a tail that its engine is sure of, or in whose every decision a survivor had a part.
func (all survivorLogs) describe(tail engine.Tail, members engine.Membership) apply.Tail {
	changes := map[engine.Slot]*engine.Membership{}
	for _, e := range tail.Kept {
		if held, ok := all[e.Survivor].Engine.Held(e.Slot); ok && held.Membership != nil {
			changes[e.Slot] = held.Membership
		}
	}
	lost := lists.Count(members.Voters, func(m engine.Member) bool {
		return !slices.ContainsFunc(all, func(r *survivorLog) bool { return r.self.ID == m.ID })
	})
	quorum := len(members.Voters)/2 + 1
	if len(all[0].self.Bootstrap.Keys) > 0 {
		quorum = engine.ByzantineQuorum(len(members.Voters))
	}
	return apply.Tail{Sure: tail.Linked || len(changes) == 0 && lost < quorum, Memberships: changes}
}

// doubt says why a member whose machine this is would be in quarantine, if it would.
func (r *survivorLog) doubt(m machine.StateMachine, members engine.Membership) error {
	doubter, _ := m.(replica.Doubter)
	switch {
	case r.Diverged:
		return errDiverged
	case replica.NewInquiry(doubter, r.self, r.Grounds).Doubt(members) != nil:
		return errors.New("a corruption check or a CORRUPT alarm has put it in doubt")
	}
	return nil
}

// An unsoundError matches replica.ErrQuarantined, whose own text is for a running member.
type unsoundError struct{ text string }

func (e unsoundError) Error() string { return e.text }
func (unsoundError) Unwrap() error   { return replica.ErrQuarantined }

func (r *survivorLog) decidedState(m machine.StateMachine) (*apply.State, error) {
	state := apply.New(0, m, r.self.Bootstrap.Membership())
	state.UseLimits(cmp.Or(r.Limits, apply.DefaultLimits()))
	if record := r.self.Bootstrap; len(record.Keys) > 0 {
		state.ProveOrigins(r.self.Cluster, len(record.Writers) > 0)
	}
	if r.Snapshot != "" {
		if _, err := snapshot.Read(r.Disk, r.Snapshot, state.Restore); err != nil {
			return nil, err
		}
	}
	return state, r.eachDecided(func(d engine.Decision, batch []byte) error {
		state.Apply(d, batch)
		return nil
	})
}

func (all survivorLogs) each(entries []engine.Undecided, visit func(engine.Position, []byte)) error {
	for _, e := range entries {
		batch, err := all[e.Survivor].batchOf(e.Write)
		if err != nil {
			return err
		}
		visit(e.Position, batch)
	}
	return nil
}

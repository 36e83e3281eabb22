package replica

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/engine"
	"github.com/synod/synod/internal/engine/engines"
	"github.com/synod/synod/internal/journal"
	"github.com/synod/synod/internal/machine"
	"github.com/synod/synod/internal/process"
	"github.com/synod/synod/internal/replica/apply"
	"github.com/synod/synod/internal/snapshot"
)

// Salvaged says what a stopped member's directory held.
type Salvaged struct {
	Name, Engine string
	ClusterID    uint64
	// Membership is the last that the member knew to be decided.
	Membership engine.Membership
	// Epoch is the last that it took part in.
	Epoch uint64
	// The slots through Snapshot came from one, and those through Decided were known
	// to be final. Last is the highest that the member knew to be in use.
	Snapshot, Decided, Last engine.Slot
	// Undecided counts the later slots that it held, and Commands what they ran.
	Undecided, Commands int
	// Time is the log time that the machine has reached.
	Time time.Duration
}

var (
	errHoldsNothing = errors.New("its member had yet to receive a cluster's data")
	errArchive      = errors.New("the machine has an archive, such as a ledger's blocks, which cannot be carried to a new cluster")
)

// Salvage gives an empty machine all that a directory holds, and writes nothing.
// That includes the slots which the member never learnt to be decided: a quorum
// may have had them, and their callers may have been answered. It gives up once
// proceed, which it calls before each slot, returns an error.
func Salvage(disk process.Disk, m machine.StateMachine, proceed func() error) (Salvaged, error) {
	if _, archives := m.(machine.ArchivingMachine); archives {
		return Salvaged{}, errArchive
	}
	self, err := loadIdentity(disk)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Salvaged{}, fmt.Errorf("it has no %q file, so no member has run there", identityName)
	case err != nil:
		return Salvaged{}, err
	case len(self.charter.founders) == 0:
		return Salvaged{}, errHoldsNothing
	}
	if names, err := disk.List(); err != nil || slices.Contains(names, archiveName(self.id)) {
		return Salvaged{}, cmp.Or(err, errArchive)
	}
	found, err := inspect(disk, self)
	if err != nil {
		return Salvaged{}, err
	}
	state := apply.New(0, m, self.charter.membership())
	if found.snapshot != "" {
		_, err = snapshot.Read(disk, found.snapshot, state.Restore)
	}
	s := Salvaged{Name: self.name, Engine: self.engine, ClusterID: self.cluster, Snapshot: found.checkpoint.Slot}
	if err == nil {
		err = found.runLog(state, &s, proceed)
	}
	return s, errors.Join(err, found.journal.Close())
}

// inspect is a boot that changes nothing. The engine is nobody's, so it signs
// nothing, and whatever it wants done is ignored.
func inspect(disk process.Disk, self identity) (*recovery, error) {
	kind, err := engines.Find(self.engine)
	if err != nil {
		return nil, err
	}
	found := &recovery{out: new(engine.Output), checkpoint: engine.Checkpoint{Membership: self.charter.membership()}}
	found.engine = kind.New(engine.Config{Out: found.out, Rand: rand.New(rand.NewPCG(0, 0)), ElectionTimeout: time.Second})
	if err := found.readSnapshot(disk, self); err != nil {
		return nil, err
	}
	if found.journal, err = journal.Inspect(disk, uint64(self.id), found.replay); err != nil {
		return nil, err
	}
	if err := found.engine.Start(0, found.checkpoint); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", journal.ErrDamaged, err), found.journal.Close())
	}
	return found, nil
}

// runLog applies the slots after the snapshot, and completes s.
func (found *recovery) runLog(state *apply.State, s *Salvaged, proceed func() error) error {
	status := found.engine.Status()
	guesses, last := found.engine.(engine.Salvager).Undecided()
	s.Epoch, s.Decided, s.Last, s.Undecided = status.Epoch, status.Decided, last, len(guesses)
	if s.Decided == 0 && (len(guesses) == 0 || guesses[0].Slot != 1) {
		return errHoldsNothing // or only the end of a log whose start it was waiting for
	}
	for slot := s.Snapshot + 1; slot <= s.Decided; slot++ {
		d := found.engine.Decision(slot)
		batch, err := found.batchOf(d, proceed)
		if err != nil {
			return err
		}
		state.Apply(d, batch)
	}
	rest := state.Salvage()
	for _, d := range guesses {
		batch, err := found.batchOf(d, proceed)
		if err != nil {
			return err
		}
		rest.Apply(d.Position, batch)
	}
	report := state.Report()
	s.Membership, s.Time, s.Commands = report.Membership, report.Time, rest.Commands
	return nil
}

func (found *recovery) batchOf(d engine.Decision, proceed func() error) ([]byte, error) {
	if err := proceed(); err != nil || d.Write == 0 {
		return nil, err
	}
	record, err := found.journal.Read(found.records[d.Write-1].location)
	return record.Batch, err
}

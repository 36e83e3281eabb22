package synod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/offline"
	"github.com/synod/synod/internal/host"
)

// A Seed is a saved state to found a new cluster with. Only State is required.
type Seed struct {
	// State writes what the machine's Restore reads. To save one from a running
	// member, call the machine's Freeze inside [Node.Read]. If it is an [io.Closer]
	// other than an [os.File], Restore closes it, even on failure.
	State io.WriterTo
	// Time is the log time that the cluster goes on from. If the state holds log
	// times, it must be no earlier than the last that the machine was given.
	Time time.Duration
	// Requests are those of a [Recovery]. They let the new cluster recognise a repeated
	// [Node.ProposeOnce]. By default they are those of the recovery, among the last eight
	// in this program, that gave Time.
	Requests []byte
	// Dated has the founders pass State through the Found of a [FoundingMachine].
	// Their clocks must then agree to within a minute.
	Dated bool

	// Name and Engine, if set, are the only ones that the member will start with.
	Name, Engine string
	// Peers and Token, if set, found the cluster in place of those in its [Config].
	Peers []Peer
	Token string
}

// Restore prepares an empty or missing data directory so that the member which
// starts there founds a new cluster, whose machines all begin with seed.State.
// They hold it once [Node.Ready] has returned.
//
// Every founder must be restored with the same State, byte for byte, and the same
// Time, Requests and Dated, or they refuse each other. They also refuse the members of
// every earlier cluster. Members that join later get the state from the others. Slots
// begin anew.
//
// If Restore fails or is cut short while it writes, no member will start in the
// directory until a Restore there has succeeded.
func Restore(dir string, seed Seed) (err error) {
	if _, isFile := seed.State.(*os.File); !isFile {
		defer func() { _ = machine.CloseFrozen(seed.State) }() // the directory does not depend on it
	}
	if seed.Requests == nil {
		seed.Requests = recalled.requestsAt(seed.Time)
	}
	plan := datadir.Seed{Time: seed.Time, Requests: seed.Requests, Name: seed.Name, Engine: seed.Engine, Token: seed.Token, Peers: replicaPeers(seed.Peers)}
	if seed.Dated {
		plan.Restored = time.Now()
	}
	if err := cmp.Or(seed.check(dir), plan.Check()); err != nil {
		return err
	}
	disk, err := host.OpenDir(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	names, err := disk.List()
	if err != nil {
		return err
	}
	if name, occupied := datadir.Occupant(names); occupied {
		return fmt.Errorf("data directory %q is not empty, as it holds %q; restore into a new one", dir, name)
	}
	if err := datadir.WriteSeed(disk, plan, seed.State); err != nil {
		return fmt.Errorf("cannot restore into %q: %w", dir, err)
	}
	return nil
}

func (s Seed) check(dir string) error {
	kind, err := engines.Find(s.Engine)
	switch voters := len(s.Peers); {
	case err != nil:
		return err
	case dir == "":
		return errors.New("a data directory is required")
	case s.State == nil:
		return errors.New("a state is required")
	case s.Time < 0:
		return errors.New("the log time must not be negative")
	case voters == 0:
		return nil
	case kind.Byzantine && (voters < kind.MinVoters || voters > kind.MaxVoters):
		return fmt.Errorf("engine %s takes %d to %d voters, and the list has %d", kind.Name, kind.MinVoters, kind.MaxVoters, voters)
	case s.Name == "":
		s.Name = s.Peers[0].Name
	}
	return Config{Name: s.Name, Peers: s.Peers}.checkPeers()
}

// A Recovery says what [Recover] or [RecoverAll] found.
type Recovery struct {
	// Name, Engine and ClusterID are those of the first directory's member.
	Name, Engine string
	ClusterID    uint64
	// Survivors has one for each directory, in order.
	Survivors []Survivor
	// Members is the last membership that any knew to be decided, learners included.
	Members []Peer
	// Term is the last that any knew of.
	Term uint64
	// The slots through SnapshotSlot came from a snapshot, and those through Decided
	// were known to be final. LastSlot is the highest that is known to be in use.
	SnapshotSlot, Decided, LastSlot uint64
	// Undecided counts the later slots that were run, and UndecidedCommands their
	// commands. If that is fewer than LastSlot - Decided, the rest are lost.
	Undecided, UndecidedCommands int
	// Superseded counts the commands that were left out because a later leader had
	// gone on without them. One of them succeeded only if a still later leader, of
	// which no survivor knows, brought it back.
	Superseded int
	// Time is the log time that the machine has reached, for a [Seed].
	Time time.Duration
	// Requests holds the request ids that [Node.ProposeOnce] remembered, with their
	// results, for a [Seed]. The bytes can be stored, and sent to other founders.
	Requests []byte
}

// A Survivor is a stopped member whose directory was read.
type Survivor struct {
	Dir, Name string
	// Decided is the highest slot that it knew to be final.
	Decided uint64
}

// Seed returns all that the recovered cluster's successor needs, given what the
// machine has frozen.
func (r Recovery) Seed(state io.WriterTo) Seed {
	return Seed{State: state, Time: r.Time, Requests: r.Requests}
}

// Recover is [RecoverAll] for a cluster of which one directory is left.
func Recover(ctx context.Context, dir string, sm StateMachine) (Recovery, error) {
	return RecoverAll(ctx, []string{dir}, sm)
}

// RecoverAll gives a new and empty machine all that the directories of stopped members
// hold between them. It is for a cluster that has lost its quorum for good: freeze the
// machine, and [Restore] a new cluster from [Recovery.Seed]. It changes nothing in the
// directories, and refuses those of different clusters or with conflicting histories.
//
// It also runs the commands that the members held but never learnt to be decided,
// since the lost members may have answered their callers. So a proposal whose
// outcome was unknown may take effect. One that succeeded without reaching any of
// these members is lost.
//
// A [DurableMachine] gets it all as one batch. A member of the new cluster may then start with its
// database, but replaces what that holds with the seed, or with nothing if there was no [Restore].
//
// If the state is that of a member in quarantine, the error matches [ErrQuarantined].
// The machine and the Recovery are then complete, for a caller that has no better.
func RecoverAll(ctx context.Context, dirs []string, sm StateMachine) (Recovery, error) {
	if sm == nil || len(dirs) == 0 {
		return Recovery{}, errors.New("a state machine and a directory are required")
	}
	s, err := recoverFrom(ctx, dirs, sm)
	switch {
	case err != nil && len(dirs) == 1:
		return Recovery{}, fmt.Errorf("cannot recover from %q: %w", dirs[0], err)
	case err != nil:
		return Recovery{}, fmt.Errorf("cannot recover: %w", err)
	}
	r := Recovery{
		Name: s.Survivors[0].Name, Engine: s.Engine, ClusterID: s.ClusterID, Term: s.Epoch, Time: s.Time, Requests: s.Requests,
		SnapshotSlot: uint64(s.Snapshot), Decided: uint64(s.Decided), LastSlot: uint64(s.Last),
		Undecided: s.Undecided, UndecidedCommands: s.Commands, Superseded: s.Superseded,
	}
	for i, held := range s.Survivors {
		r.Survivors = append(r.Survivors, Survivor{Dir: dirs[i], Name: held.Name, Decided: uint64(held.Decided)})
	}
	for m := range s.Membership.All() {
		if p := (Peer{Name: m.Name, Addr: string(m.Addr)}); !slices.Contains(r.Members, p) {
			r.Members = append(r.Members, p)
		}
	}
	recalled.add(r)
	return r, s.Doubt
}

func recoverFrom(ctx context.Context, dirs []string, sm StateMachine) (_ offline.Recovered, err error) {
	var survivors []offline.Survivor
	for _, dir := range dirs {
		disk, failure := host.OpenReadOnly(dir)
		if failure != nil && len(dirs) > 1 {
			failure = fmt.Errorf("%q: %w", dir, failure)
		}
		if failure != nil {
			return offline.Recovered{}, failure
		}
		defer func() { err = errors.Join(err, disk.Close()) }()
		survivors = append(survivors, offline.Survivor{Dir: dir, Disk: disk})
	}
	kept, ok := sm.(DurableMachine)
	if !ok {
		return offline.Recover(survivors, sm, ctx.Err)
	}
	if err := durable.Borrow(kept); err != nil {
		return offline.Recovered{}, err
	}
	found, err := offline.Recover(survivors, sm, ctx.Err)
	if err != nil {
		return offline.Recovered{}, err
	}
	return found, durable.Void(kept)
}

// maxRecalled bounds the recoveries whose request ids this program keeps.
const maxRecalled = 8

// recalled keeps a seed that names only a recovery's Time from losing its request ids,
// which would let a repeated ProposeOnce run twice. Log time counts nanoseconds, so it
// tells one recovery from another.
var recalled recoveries

type recoveries struct {
	mu     sync.Mutex
	latest []Recovery // oldest first
}

func (r *recoveries) add(found Recovery) {
	if found.Time == 0 || len(found.Requests) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = append(r.latest, found)
	r.latest = slices.Delete(r.latest, 0, max(len(r.latest)-maxRecalled, 0))
}

func (r *recoveries) requestsAt(t time.Duration) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, found := range slices.Backward(r.latest) {
		if found.Time == t {
			return found.Requests
		}
	}
	return nil
}

package synod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/synod/synod/internal/engine/engines"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/machine"
	"github.com/synod/synod/internal/replica"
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
// Time, or they refuse each other. They also refuse the members of every earlier
// cluster. Members that join later get the state from the others. Slots begin anew,
// and the request ids of [Node.ProposeOnce] are forgotten.
//
// If Restore fails or is cut short while it writes, no member will start in the
// directory until a Restore there has succeeded.
func Restore(dir string, seed Seed) (err error) {
	if _, isFile := seed.State.(*os.File); !isFile {
		defer func() { _ = machine.CloseView(seed.State) }() // the directory does not depend on it
	}
	if err := seed.check(dir); err != nil {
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
	if name, occupied := replica.Occupant(names); occupied {
		return fmt.Errorf("data directory %q is not empty, as it holds %q; restore into a new one", dir, name)
	}
	plan := replica.Seed{Time: seed.Time, Name: seed.Name, Engine: seed.Engine, Token: seed.Token, Peers: replicaPeers(seed.Peers)}
	if err := replica.Sow(disk, plan, seed.State); err != nil {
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

// A Recovery says what [Recover] found in a directory.
type Recovery struct {
	// Name, Engine and ClusterID are those of the member that it belonged to.
	Name, Engine string
	ClusterID    uint64
	// Members is the last membership that it knew to be decided, learners included.
	Members []Peer
	// Term is the last that it knew of.
	Term uint64
	// The slots through SnapshotSlot came from a snapshot, and those through Decided
	// were known to be final. LastSlot is the highest that it knew to be in use.
	SnapshotSlot, Decided, LastSlot uint64
	// Undecided counts the later slots that it held, and UndecidedCommands their
	// commands. If that is fewer than LastSlot - Decided, the rest are lost.
	Undecided, UndecidedCommands int
	// Time is the log time that the machine has reached, for a [Seed].
	Time time.Duration
}

// Recover gives a new and empty machine all that a stopped member's directory holds.
// It is for a cluster that has lost its quorum for good: freeze the machine, and
// [Restore] a new cluster from that. It changes nothing in the directory.
//
// It also runs the commands that the member held but never learnt to be decided,
// since the lost members may have answered their callers. So a proposal whose
// outcome was unknown may take effect. One that succeeded without reaching this
// member is lost.
func Recover(ctx context.Context, dir string, sm StateMachine) (Recovery, error) {
	if sm == nil {
		return Recovery{}, errors.New("a state machine is required")
	}
	s, err := salvage(ctx, dir, sm)
	if err != nil {
		return Recovery{}, fmt.Errorf("cannot recover from %q: %w", dir, err)
	}
	r := Recovery{
		Name: s.Name, Engine: s.Engine, ClusterID: s.ClusterID, Term: s.Epoch, Time: s.Time,
		SnapshotSlot: uint64(s.Snapshot), Decided: uint64(s.Decided), LastSlot: uint64(s.Last),
		Undecided: s.Undecided, UndecidedCommands: s.Commands,
	}
	for m := range s.Membership.All() {
		if p := (Peer{Name: m.Name, Addr: string(m.Addr)}); !slices.Contains(r.Members, p) {
			r.Members = append(r.Members, p)
		}
	}
	return r, nil
}

func salvage(ctx context.Context, dir string, sm StateMachine) (replica.Salvaged, error) {
	disk, err := host.OpenReadOnly(dir)
	if err != nil {
		return replica.Salvaged{}, err
	}
	s, err := replica.Salvage(disk, sm, ctx.Err)
	return s, errors.Join(err, disk.Close())
}

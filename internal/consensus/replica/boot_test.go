package replica

import (
	"errors"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

func TestASeedIsOnlyForTheMemberThatItWasRestoredFor(t *testing.T) {
	take := func(seed datadir.Seed) error {
		r := New(Config{Self: peers("a")[0], Peers: peers("abc"), EngineName: "raft", Machine: stateless{}})
		r.Out = new(process.Effects)
		return r.bootstrap.takeSeed(&datadir.StoredSeed{Seed: seed})
	}
	for want, seed := range map[string]datadir.Seed{
		`for member "b"`:        {Name: "b"},
		`for engine "paxos"`:    {Engine: "paxos"},
		`has no member "a"`:     {Peers: peers("bc")},
		"at the peer address x": {Peers: append(peers("b"), Peer{Name: "a", Addr: "x"})},
	} {
		if err := take(seed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, seed := range []datadir.Seed{{}, {Name: "a", Engine: "raft", Peers: peers("ad")}} {
		if err := take(seed); err != nil {
			t.Errorf("%+v: %v", seed, err)
		}
	}
}

var errStuck = errors.New("the file cannot be removed")

// stuckDisk fails to remove one file.
type stuckDisk struct {
	process.Disk
	stuck string
}

func (d stuckDisk) Remove(name string) error {
	if name == d.stuck {
		return errStuck
	}
	return d.Disk.Remove(name)
}

// A seed that stayed could later bootstrap a cluster from a state long past.
func TestAMemberThatCannotRemoveItsSeedDoesNotStart(t *testing.T) {
	g := newRig()
	g.pass(45)
	disk := stuckDisk{Disk: g.disks[0], stuck: "snapshot-seed"}
	file, err := disk.Create(disk.stuck)
	if err != nil {
		t.Fatal(err)
	}
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	r := New(g.replicas[0].cfg)
	var out process.Effects
	for r.Flush(g.now, &out); len(out.Jobs) > 0; r.Flush(g.now, &out) {
		job := out.Jobs[0]
		out.Jobs = out.Jobs[1:]
		r.Handle(g.now, job.Run(disk), &out)
	}
	if !errors.Is(out.Halt, errStuck) {
		t.Errorf("it halted with %v", out.Halt)
	}
}

// A peer also answers while the move is undecided, with a membership from before it.
func TestAMisplacedMemberFollowsOnlyALaterMembershipThatHasItHere(t *testing.T) {
	at := func(addr process.Address, since engine.Slot) engine.Membership {
		return engine.Membership{Voters: []engine.Member{{ID: 1, Name: "a", Addr: addr}}, Since: since}
	}
	for _, c := range []struct {
		shown engine.Membership
		want  phase
	}{{at("here", 6), booting}, {at("here", 4), misplaced}, {at("there", 6), misplaced}} {
		r, _ := idleMember(nil)
		r.phase, r.cfg.Self.Addr, r.placement.saved = misplaced, "here", datadir.Identity{ID: 1, Known: at("there", 5)}
		if r.placement.followMove(c.shown); r.phase != c.want {
			t.Errorf("shown %+v, it is in phase %d, want %d", c.shown, r.phase, c.want)
		}
	}
}

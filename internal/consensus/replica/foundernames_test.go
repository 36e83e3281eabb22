package replica

import (
	"errors"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

func TestFoundersThatShareANameCanBeRenamed(t *testing.T) {
	self := Peer{Name: "z", Addr: "1"}
	names := newFounderNames(&Config{Self: self, Peers: []Peer{self, {Addr: "2"}, {Addr: "3"}}})
	for i, step := range []struct {
		Peer
		want error
	}{
		{Peer{Name: "z", Addr: "2"}, errNameTaken}, {Peer{Addr: "2"}, errNameTaken}, {Peer{Name: "z", Addr: "stranger"}, nil},
		{Peer{Name: "x", Addr: "2"}, nil}, {Peer{Name: "y", Addr: "3"}, nil},
		// The two swap names.
		{Peer{Name: "y", Addr: "2"}, errNameTaken}, {Peer{Name: "x", Addr: "3"}, nil}, {Peer{Name: "y", Addr: "2"}, nil},
	} {
		if err := names.learn(step.Name, step.Addr); !errors.Is(err, step.want) {
			t.Errorf("step %d gives %v", i, err)
		}
	}
	founders := []engine.Member{{Name: "1", Addr: "1"}, {Name: "2", Addr: "2"}, {Name: "3", Addr: "3"}}
	if names.apply(founders); founders[0] != (engine.Member{Name: "x", Addr: "3"}) || founders[2] != (engine.Member{Name: "z", Addr: "1"}) {
		t.Errorf("the founders are %v", founders)
	}
}

// Members whose names are their addresses are listed without names. One that has
// lost its identity must still be able to tell that the others have lost theirs.
func TestAMemberThatIsNotFoundingKnowsNamelessPeersByAddress(t *testing.T) {
	b := bootstrap{core: new(core)}
	b.cfg.Peers = []Peer{{Name: "1", Addr: "1"}, {Addr: "2"}}
	if _, listed := (engine.Membership{Voters: b.listedFounders()}).Named("2"); !listed {
		t.Errorf("the founders are %v", b.listedFounders())
	}
}

package replica

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

func peers(letters string) (list []Peer) {
	for _, letter := range letters {
		list = append(list, Peer{Name: string(letter), Addr: process.Address(letter)})
	}
	return list
}

func membersOf(letters string) (list []engine.Member) {
	for _, p := range peers(letters) {
		list = append(list, engine.Member{ID: engine.NodeID(p.Name[0]), Name: p.Name, Addr: p.Addr})
	}
	return list
}

func roles(m engine.Membership) string {
	names := func(list []engine.Member) (all string) {
		for _, each := range list {
			all += each.Name
		}
		return all
	}
	return fmt.Sprintf("%s(%s)", names(m.Voters), names(m.Learners))
}

func TestChangeSteps(t *testing.T) {
	for _, c := range []struct {
		change Change
		want   []string
	}{
		{Change{}, nil},
		{Change{Voters: peers("a"), Learners: peers("c"), Remove: []string{"z"}}, nil},
		{Change{Learners: peers("d")}, []string{"ab(cd)"}},
		{Change{Voters: []Peer{{Name: "c"}}, Learners: []Peer{{Name: "a"}}}, []string{"bc(a)"}},
		{Change{Voters: peers("ed"), Remove: []string{"a", "b", "c"}}, []string{"ab(cde)", "de()"}},
	} {
		m := engine.Membership{Voters: membersOf("ab"), Learners: membersOf("c")}
		var got []string
		for !c.change.madeIn(m) && len(got) < 5 {
			if err := c.change.check(m); err != nil {
				t.Fatal(err)
			}
			m = c.change.step(m)
			got = append(got, roles(m))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v went through %v, want %v", c.change, got, c.want)
		}
	}
	if (Change{}).madeIn(engine.Membership{Voters: membersOf("a"), Outgoing: membersOf("b")}) {
		t.Error("a change counts as made while the membership is joint")
	}
}

func TestChangeCheck(t *testing.T) {
	var crowd []Peer
	for i := range engine.MaxMembers - 1 {
		crowd = append(crowd, Peer{Name: fmt.Sprint(i), Addr: process.Address(fmt.Sprint(i))})
	}
	m := engine.Membership{Voters: membersOf("ab")}
	for want, change := range map[string]Change{
		"no voter":              {Learners: peers("a"), Remove: []string{"b"}},
		"twice":                 {Voters: peers("d"), Learners: peers("d")},
		`address of member "d"`: {Voters: []Peer{{Name: "d", Addr: "x"}, {Name: "e", Addr: "x"}}},
		`address of member "b"`: {Voters: []Peer{{Name: "d", Addr: "b"}}, Remove: []string{"b"}},
		"at most 64":            {Learners: crowd},
	} {
		if err := change.check(m); !errors.Is(err, ErrInvalidChange) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	var strangers Change
	for i := range engine.MaxMembers + 1 {
		strangers.Remove = append(strangers.Remove, fmt.Sprint(i))
	}
	if err := strangers.check(m); !errors.Is(err, ErrInvalidChange) {
		t.Errorf("a change that names more members than a cluster can have: %v", err)
	}
	if err := (Change{Learners: crowd[1:]}).check(m); err != nil {
		t.Errorf("a cluster of the greatest size: %v", err)
	}
}

// A newcomer may take its name between the operator's look at the list and the change.
func TestChangeKnowsANewcomerByItsAddress(t *testing.T) {
	newcomer := engine.Member{ID: 1, Name: "c", Addr: "x", Alias: "x"}
	m := engine.Membership{Voters: membersOf("ab"), Learners: []engine.Member{newcomer}}
	for _, c := range []struct {
		change Change
		want   string
	}{
		{Change{Remove: []string{"x"}}, "ab()"},
		{Change{Voters: []Peer{{Name: "x"}}}, "abc()"},
		{Change{Voters: peers("x")}, "abc()"},
		{Change{Moves: []Peer{{Name: "x", Addr: "y"}}}, "ab(c)"},
	} {
		change := c.change.named(m)
		if err := change.check(m); err != nil || change.madeIn(m) || roles(change.step(m)) != c.want {
			t.Errorf("%v gave %s, %v; want %s", c.change, roles(change.step(m)), err, c.want)
		}
	}
	m.Learners[0].Addr = "y"
	if err := (Change{Learners: peers("x")}).named(m).check(m); !errors.Is(err, ErrInvalidChange) {
		t.Errorf("a second newcomer at the address that the first has left: %v", err)
	}
}

func TestOnlyALearnerThatWasAddedByAddressTakesANewcomersName(t *testing.T) {
	m := engine.Membership{Voters: membersOf("a"), Learners: []engine.Member{
		{Name: "x", Addr: "x", Alias: "x"}, {Name: "named", Addr: "y"}, {ID: 1, Name: "started", Addr: "z", Alias: "z"},
	}}
	for _, c := range []struct {
		newcomer Peer
		want     bool
	}{
		{Peer{Name: "b", Addr: "x"}, true},
		{Peer{Name: "a", Addr: "x"}, false},
		{Peer{Name: "", Addr: "x"}, false},
		{Peer{Name: "b", Addr: "y"}, false},
		{Peer{Name: "b", Addr: "z"}, false},
		{Peer{Name: "b", Addr: "elsewhere"}, false},
	} {
		if _, got := unnamedLearner(m, c.newcomer.Name, c.newcomer.Addr); got != c.want {
			t.Errorf("a place for %v: got %v, want %v", c.newcomer, got, c.want)
		}
	}
}

package engine

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
)

var joint = Membership{
	Since:    9,
	Voters:   []Member{{ID: 1, Name: "a", Addr: "a:1"}, {ID: 2, Name: "b", Addr: "b:1"}},
	Outgoing: []Member{{ID: 1, Name: "a", Addr: "a:1"}, {ID: 3, Name: "c", Addr: "c:1"}, {ID: 4, Name: "d", Addr: "d:1"}},
	Learners: []Member{{ID: 3, Name: "c", Addr: "c:1"}, {ID: 0, Name: "e", Addr: "e:1", Alias: "e:1", AutoPromote: true}},
}

func FuzzReadMembership(f *testing.F) {
	f.Add(joint.AppendTo(nil))
	f.Add(Membership{Voters: make([]Member, 20_000)}.AppendTo(nil))
	f.Add(Membership{Voters: []Member{{Name: strings.Repeat("n", MaxNameLength+1)}}}.AppendTo(nil))
	f.Fuzz(func(t *testing.T, input []byte) {
		var m Membership
		in := wire.NewReader(input)
		allocs.AtMost(t, 2, len(input), func() { m = ReadMembership(in) })
		if in.Finish() != nil {
			return
		}
		if again := m.AppendTo(nil); !bytes.Equal(again, input) {
			t.Fatalf("%x was accepted, but is encoded as %x", input, again)
		}
		if len(m.Voters) > 2*MaxMembers || slices.ContainsFunc(m.Voters, func(v Member) bool { return len(v.Name) > MaxNameLength }) {
			t.Fatalf("%v is over the limits", m)
		}
	})
}

func TestJointMembership(t *testing.T) {
	var names, voters string
	for m := range joint.All() {
		if names += m.Name; joint.IsVoter(m.ID) {
			voters += m.Name
		}
	}
	if names != "abced" || voters != "abcd" {
		t.Errorf("the members are %q, and the voters %q", names, voters)
	}
	if m, found := joint.Find(0); found {
		t.Errorf("the zero id found %v, who is only invited", m)
	}
}

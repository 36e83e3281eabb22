package wiring

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestCommandsAndStatesMatchTheirSamples(t *testing.T) {
	set := golden.Set{}
	for name, plan := range map[string]Plan{
		"static": {Names: []string{"a", "b"}, Edges: []Edge{{From: 0, To: 1, Label: "next"}}},
		"tree":   {Arity: 2},
	} {
		m := new(Machine)
		for i, command := range [][]byte{
			Adopt(plan), Join("first", "a:1", "a"), Join("second", "b:2", ""), Join("third", "c:3", "a"), Lapse("second"), Leave("third"),
		} {
			result := m.Apply(machine.Command{Data: command})
			set[fmt.Sprint(name, " command ", i)], set[fmt.Sprint(name, " result ", i)] = command, result[:min(len(result), 1)] // less its wording
		}
		var state bytes.Buffer
		_, err := m.Freeze().WriteTo(&state)
		testkit.Must(t, err)
		set[name+" state"] = state.Bytes()
	}
	golden.Check(t, "manager-state", snapshotVersion, set)
}

func TestEveryVersionOfTheStateIsRead(t *testing.T) {
	for _, set := range golden.Versions(t, "manager-state") {
		m := new(Machine)
		testkit.Must(t, m.Restore(bytes.NewReader(set["static state"])))
		if v, _ := m.View("first"); v.Name != "a" || !v.Started || len(v.Neighbours) != 1 || v.Neighbours[0].Label != "next" {
			t.Errorf("the first node sees %+v", v)
		}
	}
}

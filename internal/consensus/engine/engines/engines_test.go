package engines

import (
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

func TestTheTableTellsTheTruth(t *testing.T) {
	for _, k := range All {
		if _, changes := k.New(engine.Config{Out: new(engine.Output)}).(engine.Reconfigurer); changes == k.FixedVoters {
			t.Errorf("%s: FixedVoters is %v, and so is being a Reconfigurer", k.Name, changes)
		}
		if k.MinVoters < 1 || len(k.Messages) == 0 || slices.Contains(k.Messages, "") {
			t.Errorf("%s needs %d voters, and has the messages %q", k.Name, k.MinVoters, k.Messages)
		}
		if found, err := Find(k.Name); err != nil || found.Name != k.Name {
			t.Errorf("Find(%q) = %q, %v", k.Name, found.Name, err)
		}
	}
}

func TestFindDefaultsToRaftAndListsTheChoices(t *testing.T) {
	if k, err := Find(""); err != nil || k.Name != "raft" {
		t.Errorf("the default is %q, %v", k.Name, err)
	}
	if _, err := Find("zab"); err == nil || !strings.Contains(err.Error(), strings.Join(Names(), ", ")) {
		t.Errorf("an unknown engine gave %v", err)
	}
}

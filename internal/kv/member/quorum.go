package member

import (
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod"
)

// CheckQuorum refuses a change after which no majority of the voters would be up,
// even if every newcomer starts. The engine would never make it; this saves the
// caller from waiting to find that out.
func CheckQuorum(now synod.Status, change synod.Change) error {
	among := func(peers []synod.Peer, name string) bool {
		return slices.ContainsFunc(peers, func(p synod.Peer) bool { return p.Name == name })
	}
	voters := len(change.Voters)
	var unwell []string
	for _, m := range now.Members {
		stays := m.Voter && !slices.Contains(change.Remove, m.Name) && !among(change.Learners, m.Name)
		if listed := among(change.Voters, m.Name); !listed && !stays {
			continue
		} else if !listed {
			voters++
		}
		if state := HealthOf(now, m).State; m.Voter && state != StateUp {
			unwell = append(unwell, fmt.Sprintf("%s is %s", m.Name, state))
		}
	}
	if len(unwell) == 0 || voters-len(unwell) > voters/2 {
		return nil
	}
	return fmt.Errorf("the change would lose the quorum: it leaves %d voters, and %s", voters, strings.Join(unwell, ", and "))
}

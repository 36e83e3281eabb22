package sim

import (
	"encoding/json"
	"testing"

	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAnEventMatchesItsSamples(t *testing.T) {
	state := State{Role: "leader", Leader: "a", Last: 9, LastTerm: 8, Decided: 7, Applied: 6, Snapshot: 5, Voters: []string{"a"}, Terms: [][2]uint64{{6, 8}}, Unwatched: true}
	line, err := json.Marshal(Event{Time: 1, Type: "state", Node: "a", Peer: "b", ID: 2, Blow: 5, Lasts: true, Kind: "kind", Term: 8, Bytes: 3, Text: "text", State: &state, Sent: 4})
	testkit.Must(t, err)
	golden.Check(t, "trace-of-a-simulation", 2, golden.Set{"event": line})
}

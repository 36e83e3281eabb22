package manager

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
	"github.com/synod/synod/internal/topology/wiring"
)

func TestLinesMatchTheirSamples(t *testing.T) {
	peer := wiring.Peer{Name: "b", Addr: "b:2"}
	view := wiring.View{Name: "a", Neighbours: []wiring.Neighbour{{Label: "next", Peer: peer}}, Inbound: []wiring.Peer{peer}, Started: true, Missing: 1, Arity: 2}
	set := golden.Set{}
	for name, message := range map[string]any{
		"greeting": handshake{Protocol: protocol, Token: "token", Instance: "instance", Addr: "a:1", Name: "a", Leave: true},
		"view":     reply{View: &view, Heartbeat: time.Second},
		"refusal":  reply{Refusal: "why", Taken: true, Retry: true},
	} {
		var err error
		set[name], err = json.Marshal(message)
		testkit.Must(t, err)
	}
	golden.Check(t, "manager-lines", 1, set)
}

package flow

import (
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/testing/golden"
)

func TestAStateMatchesItsSamples(t *testing.T) {
	m := message{calm: 1, entries: []entry{{
		name: "heat", hops: 2,
		flow:     mass{sum: averaging.Product(-1<<50, 1<<40), weight: averaging.Widen(3)},
		estimate: mass{sum: averaging.Widen(300), weight: averaging.Widen(4)},
	}}}
	golden.Check(t, "mesh-flow", 1, golden.Set{"state": m.append(nil)})
}

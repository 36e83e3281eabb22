package lock

import (
	"testing"

	"github.com/synod/synod/internal/testing/golden"
)

func TestFramesMatchTheirSamples(t *testing.T) {
	set := golden.Set{}
	for _, kind := range []Kind{GET, RES, OCU, PUT, NOT} {
		set[kind.String()] = Frame{From: 7, Kind: kind, Colour: Colour{1, 20, 255}}.Bytes()
	}
	golden.Check(t, "mesh-lock", 1, set)
}

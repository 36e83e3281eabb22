package search

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestEveryLimitIsDrawn(t *testing.T) {
	var drawn []replica.Limits
	for seed := range uint64(300) {
		drawn = append(drawn, drawLimits(sim.NewRand(seed, 1), time.Millisecond))
	}
	testkit.Same(t, "the limits that have one value in every run", testkit.ConstantFields(drawn), "[]")
}

package gearhost

import (
	"testing"

	"github.com/synod/synod/internal/testing/golden"
)

func TestAnInspectionMatchesItsSamples(t *testing.T) {
	golden.Check(t, "gear-inspection", 1, golden.Set{"plain": []byte(plainHandshake), "secure": []byte(secureHandshake)})
}

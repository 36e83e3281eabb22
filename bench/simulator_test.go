package main

import (
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestTheSimulatorIsCharted(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, run(t.Context(), []string{"simulator", "-runs=1", "-charts", dir}))
	wantCharts(t, charts(dir), "simulator")
}

package web

import (
	"math"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/sim/locksim"
	"github.com/synod/synod/internal/sim/meshsim"
)

// A network is a simulated mesh of any method.
type network interface {
	locksim.Layout
	Step()
	Round() int
	Means(i int) []float64
	Error() float64
	Settled() bool
	Restart(i int) error
	SetReadings(i int, readings ...averaging.Reading) error
	SetFaults(meshsim.Faults) error
}

// A pace is how a method is shown.
type pace struct {
	// Stride is the rounds in one step of the page.
	Stride int `json:"stride"`
	// Tolerance is the error up to which an estimate is right.
	Tolerance float64 `json:"tolerance"`
}

// lockStride makes up for an exchange that takes several rounds, and a wait before it.
const lockStride = 5

func newNetwork(config locksim.Config) (network, pace, error) {
	if config.Method == locksim.Method {
		n, err := locksim.New(config)
		return n, pace{lockStride, float64(locksim.Tolerance) / math.MaxUint8}, err
	}
	n, err := meshsim.New(config.Config)
	return n, pace{1, meshsim.Tolerance}, err
}

package replica

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
)

// AllWriters lets every node propose, if it is the only one of Config.Writers.
const AllWriters = "all"

// ErrNoWriters stops a founder that has WritersUnsaid.
var ErrNoWriters = errors.New("a new cluster of the engine pbft must name its writers, or one compromised voter could write anything; " +
	`give every founder the same --writers (Config.Writers), which may be "all"`)

// recordedWriters returns the writers as a new bootstrap record has them, in which none means all.
func (c *Config) recordedWriters() []string {
	if slices.Equal(c.Writers, []string{AllWriters}) {
		return nil
	}
	return c.Writers
}

// agreesOnWriters allows for a cluster that was bootstrapped with a node called "all" as its writer.
func (c *Config) agreesOnWriters(initial datadir.Bootstrap) bool {
	return len(c.Writers) == 0 || slices.Equal(c.Writers, initial.Writers) || slices.Equal(c.recordedWriters(), initial.Writers)
}

// joinInsteadOfBootstrap is for a founder that has not been told the writers. It may be a
// voter that has lost its disk, which needs none. So it asks to join, and stops if no
// cluster has answered in a while.
func (r *Replica) joinInsteadOfBootstrap() {
	if r.bootstrapping.seed != nil {
		r.halt(ErrNoWriters)
		return
	}
	r.bootstrapping.giveUpAt = r.Now.Add(r.cfg.listeningTime() + 2*time.Second)
}

func (r *Replica) pollGivingUp() {
	if at := r.bootstrapping.giveUpAt; at != 0 && r.Due(at) {
		r.halt(fmt.Errorf("%w; or, if this voter belongs to a cluster that is down, start it as joining that one", ErrNoWriters))
	}
}

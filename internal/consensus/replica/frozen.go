package replica

import (
	"errors"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// A heldState is a frozen state from its Freeze until it is closed. It passes from a job
// of one lane, through the process, to a job of another, and a stop may drop it at any
// of those steps. So it is listed all the while, under the lane that has it.
type heldState struct {
	lane   process.Lane  // set by the process
	frozen *apply.Frozen // that lane's; nil before the Freeze and once it is closed
}

func (h *heldState) close() error {
	frozen := h.frozen
	if frozen == nil {
		return nil
	}
	h.frozen = nil
	return frozen.Close()
}

// Release implements process.Releaser.
func (r *Replica) Release(lane process.Lane) (err error) {
	for _, held := range r.snapshots.held {
		if held.lane == lane {
			err = errors.Join(err, held.close())
		}
	}
	return err
}

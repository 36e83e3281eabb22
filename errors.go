package synod

import (
	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/host"
)

// A failed proposal or change of members matches exactly one of these, by
// [errors.Is]. It also matches its cause: the context's error, or one below.
// Other calls fail with the cause alone.
var (
	// ErrNotApplied means that the request has had no effect, and never will.
	ErrNotApplied = replica.ErrNotApplied
	// ErrOutcomeUnknown means that it may have been applied, or may yet be.
	// Only [Node.ProposeOnce] is safe to try again.
	ErrOutcomeUnknown = replica.ErrOutcomeUnknown
	// ErrResultLost means that it was applied, but its result had to be
	// recalled, and had been too large to keep.
	ErrResultLost = replica.ErrResultLost
)

// Causes of failure.
var (
	// ErrBusy means that a queue was full. Try again later.
	ErrBusy = replica.ErrBusy
	// ErrTooLarge means a command above [MaxCommandSize], or an id above
	// [MaxRequestIDSize].
	ErrTooLarge = replica.ErrTooLarge
	// ErrIDReused means that the request id was used for a different command.
	ErrIDReused = replica.ErrIDReused
	// ErrNotPermitted means that this node is not one of [Config.Writers].
	ErrNotPermitted = replica.ErrNotPermitted
	// ErrQuarantined means that this node's state is known to be unsound. Use
	// another node. See [Node.Serving].
	ErrQuarantined = replica.ErrQuarantined
	// ErrInvalidChange means that a change of members or of leader makes no sense.
	ErrInvalidChange = replica.ErrInvalidChange
	// ErrExposed means an address beyond loopback, with neither [Config.TLS] nor
	// [Config.Insecure].
	ErrExposed = host.ErrExposed
	// ErrStopped means that the node has stopped. [Node.Err] says why.
	ErrStopped = replica.ErrStopped
	// ErrRemoved means that it stopped because it is no longer a member.
	ErrRemoved = replica.ErrRemoved
	// ErrDamaged means that it stopped because its data directory is damaged.
	ErrDamaged = replica.ErrDamaged
	// ErrSecondCluster means that it stopped because it had been wiped, had founded a
	// cluster anew, and has now been found by the one that it belongs to. Start it again,
	// with a new machine. It then rejoins, and keeps the second cluster's files aside.
	ErrSecondCluster = replica.ErrSecondCluster
	// ErrForeignState means that it stopped because its [DurableMachine] holds the state of
	// another cluster, or commands that its log does not. The machine has not been changed.
	ErrForeignState = durable.ErrForeign
	// ErrDataLost means that it stopped because every voter has lost its data.
	ErrDataLost = replica.ErrDataLost
)

package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// ErrQuarantined is the answer of a member whose state is known to be unsound.
var ErrQuarantined = errors.New("this member is in quarantine, and serves nothing")

// quarantine keeps a state that is known to be unsound from reaching callers and
// peers. The member goes on voting, as the order of the log does not depend on its state,
// unless its very history conflicts: see histories.go.
type quarantine struct {
	*core
	refuseWaiting func(error)

	// verdict lasts as long as the process. Reads and proposals fail at once.
	verdict error
	// dispute has the same effect, and lasts until a quorum has settled a conflict of histories.
	dispute error
	// doubt is the machine's, and a command may lift it. So proposals go on, which the
	// machine must refuse for itself, and a read fails only after its barrier.
	doubt error

	diverged    bool // its state has differed from the voters'
	stepAsideAt process.Time
}

func (q *quarantine) cause() error { return cmp.Or(q.refusal(), q.doubt) }

// refusal returns the error with which calls fail at once, if they do.
func (q *quarantine) refusal() error { return cmp.Or(q.verdict, q.dispute) }

// condemn puts the member in quarantine until it stops. The reason names the way out.
func (q *quarantine) condemn(reason error) {
	if q.verdict != nil {
		return
	}
	q.verdict = fmt.Errorf("%w: %w", ErrQuarantined, reason)
	q.Out.Log(slog.LevelError, q.verdict.Error())
	q.refuseWaiting(q.verdict)
}

// setDispute keeps the member in quarantine for as long as no quorum has settled a conflict.
func (q *quarantine) setDispute(open, withdrawn bool) {
	switch {
	case open && q.dispute == nil:
		q.dispute = errDisputed
		q.Out.Log(slog.LevelError, errDisputed.Error())
		q.refuseWaiting(errDisputed)
	case !open && q.dispute != nil:
		if q.dispute = nil; !withdrawn {
			q.Out.Log(slog.LevelInfo, "this member's history is in dispute no longer")
		}
	}
}

func (q *quarantine) takeDoubt(reason error) {
	switch {
	case reason != nil && !errors.Is(q.doubt, reason):
		q.doubt = fmt.Errorf("%w: %w", ErrQuarantined, reason)
		q.Out.Log(slog.LevelError, q.doubt.Error())
	case reason == nil && q.doubt != nil:
		q.doubt = nil
		q.Out.Log(slog.LevelInfo, "this member's state is in doubt no longer")
	}
}

// withholdsSnapshot reports whether a peer that asks for one must be refused. Peers
// ask their leader, so a leader that refuses makes way for another. There may be none,
// and then the log has to go on without the snapshot, or no command could lift a doubt.
func (q *quarantine) withholdsSnapshot(from engine.NodeID) bool {
	if q.cause() == nil {
		return false
	}
	if voter, ok := q.engine.(engine.GapVoter); ok && q.refusal() == nil {
		voter.SnapshotWithheld(from)
	}
	q.stepAside()
	return true
}

// stepAside has a leader make way. Each attempt pauses writes, so they get time between attempts.
func (q *quarantine) stepAside() {
	if transferrer, ok := q.engine.(engine.Transferrer); ok && q.leads() && q.trust.believesPeers && q.Now >= q.stepAsideAt {
		q.stepAsideAt = q.Now.Add(8 * q.cfg.ElectionTimeout)
		transferrer.Transfer(q.Now, 0)
	}
}

// noteDivergence condemns a member whose snapshot honest voters do not share, or whose results most voters
// do not. An empty file keeps that for later boots, which may begin from a snapshot of the same state.
func (q *quarantine) noteDivergence() {
	if q.diverged {
		return
	}
	q.save(datadir.DivergedName(q.identity.ID))
	q.condemnDiverged()
}

func (q *quarantine) condemnDiverged() {
	q.diverged = true
	finding := "its snapshot has differed from an honest voter's, so its state is corrupt, or the state machine does not write equal states as equal bytes"
	if q.trust.believesPeers {
		finding = "its results have differed from those of most voters, so its state machine is not deterministic, or was not empty when it started"
	}
	q.condemn(fmt.Errorf("%s; stop it, move %s away, and start it again to resync from the others", finding, q.cfg.Dir))
}

// save makes the file that keeps a verdict for later boots.
func (q *quarantine) save(name string) {
	q.Do(process.LaneChores, func(disk process.Disk) error { return datadir.Quarantine(disk, name) }, nil)
}

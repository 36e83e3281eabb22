package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// ErrQuarantined is the answer of a member whose state is known to be unsound.
var ErrQuarantined = errors.New("this member is in quarantine, and serves nothing")

// A Doubter is a machine whose commands compare the members' states.
type Doubter interface {
	// DoubtsMember says why the state on this member, whose id is given, cannot be
	// trusted. While the reason stays the same, so must the error.
	DoubtsMember(id uint64) error
}

// quarantine keeps a state that is known to be unsound from reaching callers and
// peers. The member goes on voting, as the order of the log does not depend on its state,
// unless its very history conflicts: see conflict.go.
type quarantine struct {
	// verdict lasts as long as the process. Reads and proposals fail at once.
	verdict error
	// dispute has the same effect, and lasts until a quorum has settled a conflict of histories.
	dispute error
	// doubt is the machine's, and a command may lift it. So proposals go on, which the
	// machine must refuse for itself, and a read fails only after its barrier.
	doubt error

	diverged    bool // its snapshot has differed from an honest voter's
	stepAsideAt process.Time
}

func (q *quarantine) cause() error { return cmp.Or(q.refusal(), q.doubt) }

// refusal returns the error with which calls fail at once, if they do.
func (q *quarantine) refusal() error { return cmp.Or(q.verdict, q.dispute) }

// condemn puts the member in quarantine until it stops. The reason names the way out.
func (r *Replica) condemn(reason error) {
	if r.quarantine.verdict != nil {
		return
	}
	err := fmt.Errorf("%w: %w", ErrQuarantined, reason)
	r.quarantine.verdict = err
	r.Out.Log(slog.LevelError, err.Error())
	r.refuseWaiting(err)
}

func (r *Replica) refuseWaiting(err error) {
	r.publish() // first, so that a refused caller sees why in the status

	for _, p := range r.proposals.waiting() {
		r.cancel(Cancel{Request: p, Cause: err})
	}
	for _, read := range slices.Concat(r.reads.queued, r.reads.asked) {
		r.cancel(Cancel{Request: read, Cause: err})
	}
	for _, read := range r.reads.confirmed {
		r.cancel(Cancel{Request: read.Read, Cause: err})
	}
	r.WakeAt(r.Now) // to drop them
}

// DoubtOf asks a machine about the member of that name, which need not be listed. It asks nothing
// where voters may lie, since a liar could accuse every member.
func DoubtOf(doubter Doubter, self *datadir.Identity, members engine.Membership) error {
	if doubter == nil || len(self.Bootstrap.Keys) > 0 {
		return nil
	}
	member, _ := members.Named(self.Name)
	return doubter.DoubtsMember(datadir.MemberID(self.Cluster, cmp.Or(member.Alias, self.Name)))
}

func (r *Replica) takeDoubt(reason error) {
	switch q := &r.quarantine; {
	case reason != nil && !errors.Is(q.doubt, reason):
		q.doubt = fmt.Errorf("%w: %w", ErrQuarantined, reason)
		r.Out.Log(slog.LevelError, q.doubt.Error())
	case reason == nil && q.doubt != nil:
		q.doubt = nil
		r.Out.Log(slog.LevelInfo, "this member's state is in doubt no longer")
	}
}

// withholdsSnapshot reports whether a peer that asks for one must be refused. Peers
// ask their leader, so a leader that refuses makes way for another.
func (r *Replica) withholdsSnapshot() bool {
	q := &r.quarantine
	if q.cause() == nil {
		return false
	}
	if transferrer, ok := r.engine.(engine.Transferrer); ok && r.leads() && r.trust.believesPeers && r.Now >= q.stepAsideAt {
		q.stepAsideAt = r.Now.Add(8 * r.cfg.ElectionTimeout)
		transferrer.Transfer(r.Now, 0)
	}
	return true
}

// noteDivergence condemns a Byzantine-tolerant member whose snapshot honest voters do not share. An
// empty file keeps that for later boots, which would begin from the same snapshot.
func (r *Replica) noteDivergence() {
	if r.status.Diverged == 0 || r.quarantine.diverged {
		return
	}
	r.saveQuarantine(datadir.DivergedName(r.identity.ID))
	r.condemnDiverged()
}

func (r *Replica) condemnDiverged() {
	r.quarantine.diverged = true
	r.condemn(fmt.Errorf("its snapshot has differed from an honest voter's, so its state is corrupt, or the state machine does not write "+
		"equal states as equal bytes; stop it, move %s away, and start it again to resync from the others", r.cfg.Dir))
}

func (r *Replica) saveQuarantine(name string) {
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) { return nil, datadir.Quarantine(disk, name) })
}

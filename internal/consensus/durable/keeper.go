package durable

import (
	"fmt"
	"io"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// A Keeper stands between a replica and a durable machine, and looks to the replica like a
// machine that was empty at the boot. Each job that changes it ends with Commit.
type Keeper struct {
	machine machine.DurableMachine
	timed   machine.TimedMachine // the same, if it keeps time
	owner   Owner

	held mark        // of the last commit, unless the machine is to be rebuilt
	slot engine.Slot // that the replica has reached

	stale    bool // the machine must be rebuilt
	resuming bool // it holds the boot's snapshot, which has yet to be restored
	restored bool // since the last commit

	recorder recorder
	recaller *recaller   // while slot is below held's
	counted  int64       // of the recorder's bytes, by TakeGrowth
	pruned   engine.Slot // no results follow an earlier snapshot
	err      error       // of a recall; nothing is applied after it
}

var _ machine.TimedMachine = (*Keeper)(nil)

// Open judges a machine's bookmark by the directory, whose newest snapshot is at the
// given position. It changes nothing, and does not call the machine.
func Open(disk process.Disk, m machine.DurableMachine, b machine.Bookmark, owner Owner, newest engine.Position) (*Keeper, error) {
	k, snapshot := &Keeper{machine: m, owner: owner}, newest.Slot
	if k.timed, _ = m.(machine.TimedMachine); len(b) == 0 {
		return k, nil
	}
	at, err := decode(b)
	switch {
	case err != nil:
		return nil, err
	case at.Cluster != 0 && at.Cluster != owner.Cluster:
		return nil, fmt.Errorf("%w: it holds the state of cluster %x, and the directory is of cluster %x; %s", ErrForeign, at.Cluster, owner.Cluster, adviceOnForeign)
	case at.Owner != owner || at.slot != snapshot && at.results.base < snapshot:
		k.stale = true
	case at.slot == snapshot && at.time != newest.Time:
		return nil, errOtherLog
	case at.slot == snapshot:
		k.held, k.resuming, k.recorder.base = at, true, snapshot
	default:
		if err := at.results.verify(disk, owner.Node); err != nil {
			return nil, err
		}
		if k.stale = at.results.base > snapshot; !k.stale {
			k.held, k.resuming, k.recorder = at, snapshot > 0, recorder{extent: at.results, exists: true}
		}
	}
	return k, nil
}

// Held returns the slot that the machine holds. It cannot be frozen at an earlier one.
func (k *Keeper) Held() engine.Slot { return k.held.slot }

// Resuming reports whether the next Restore will read nothing.
func (k *Keeper) Resuming() bool { return k.resuming }

// Enter comes before the commands of each slot.
func (k *Keeper) Enter(disk process.Disk, at engine.Position) (err error) {
	if err := k.endRecall(); err != nil {
		return err
	}
	switch k.slot = at.Slot; {
	case k.stale:
		return k.replace("reset itself", k.machine.Reset)
	case at.Slot == k.held.slot && at.Time != k.held.time:
		return errOtherLog
	case k.recalls() && k.recaller == nil:
		k.recaller, err = openRecaller(disk, k.owner.Node, k.held.results)
	}
	return err
}

// recalls reports whether the machine has applied the present slot already.
func (k *Keeper) recalls() bool { return k.slot <= k.held.slot }

// endRecall is called between slots, and closes the file after the last that it is for.
func (k *Keeper) endRecall() error {
	switch {
	case k.err != nil || k.recaller == nil || k.slot < k.held.slot:
		return k.err
	case k.recaller.left > 0:
		return errOtherLog
	}
	return k.closeRecaller()
}

func (k *Keeper) closeRecaller() error {
	r := k.recaller
	if k.recaller = nil; r == nil {
		return nil
	}
	return r.file.Close()
}

// replace makes a change to the whole state, under a void bookmark.
func (k *Keeper) replace(what string, change func() error) error {
	if err := Void(k.machine); err != nil {
		return err
	}
	if err := change(); err != nil {
		return fmt.Errorf("the state machine could not %s: %w", what, err)
	}
	k.held, k.stale = mark{}, false
	return k.closeRecaller()
}

// Commit has the machine make durable all that it has been given, as the state at a position.
func (k *Keeper) Commit(disk process.Disk, at engine.Position) error {
	if k.slot = at.Slot; k.restored {
		k.restored = false
		k.beginResults()
	}
	if err := k.endRecall(); err != nil || k.recalls() {
		return err
	}
	if err := k.recorder.sync(disk, k.owner.Node); err != nil {
		return fmt.Errorf("recording the state machine's results: %w", err)
	}
	k.held = mark{Owner: k.owner, slot: at.Slot, time: at.Time, results: k.recorder.extent}
	return commit(k.machine, k.held)
}

// Prune removes the results that no boot will read, given the slot of the newest snapshot that is
// durable. The last bookmark cannot tell which those are, as a power cut may bring back an earlier one.
func (k *Keeper) Prune(disk process.Disk, snapshot engine.Slot) error {
	oldest := min(snapshot, k.recorder.base)
	if oldest <= k.pruned {
		return nil
	}
	k.pruned = oldest
	return removeBefore(disk, k.owner.Node, oldest)
}

// beginResults follows a snapshot of the present slot.
func (k *Keeper) beginResults() { k.recorder, k.counted = recorder{extent: extent{base: k.slot}}, 0 }

// TakeGrowth returns the bytes by which the results have grown since it was last called. Only a snapshot frees them.
func (k *Keeper) TakeGrowth() (bytes int64) {
	bytes, k.counted = k.recorder.size-k.counted, k.recorder.size
	return bytes
}

// Apply implements [machine.StateMachine].
func (k *Keeper) Apply(cmd machine.Command) (result []byte) {
	switch {
	case k.err != nil:
	case k.recalls():
		result, k.err = k.recaller.next(cmd)
	default:
		result = k.machine.Apply(cmd)
		k.recorder.add(cmd, result)
	}
	return result
}

// Freeze implements [machine.StateMachine].
func (k *Keeper) Freeze() io.WriterTo {
	if k.slot != k.held.slot {
		panic("durable: a machine was frozen at another slot than its bookmark's")
	}
	k.beginResults()
	return k.machine.Freeze()
}

// Restore implements [machine.StateMachine].
func (k *Keeper) Restore(r io.Reader) error {
	if k.resuming {
		k.resuming = false
		return nil
	}
	k.restored = true
	return k.replace("restore itself", func() error { return k.machine.Restore(r) })
}

// Advance implements [machine.TimedMachine].
func (k *Keeper) Advance(now time.Duration) {
	if k.timed != nil && !k.recalls() {
		k.timed.Advance(now)
	}
}

// NextWake implements [machine.TimedMachine].
func (k *Keeper) NextWake() (at time.Duration, ok bool) {
	if k.timed == nil {
		return 0, false
	}
	return k.timed.NextWake()
}

// UseVersion implements [machine.Versioned].
func (k *Keeper) UseVersion(v version.Number) {
	if m, ok := k.machine.(machine.Versioned); ok {
		m.UseVersion(v)
	}
}

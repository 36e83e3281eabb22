package search

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/offline"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/fault"
)

// A backup and a recovery are made at any moment of the first chapter. The recovery reads copies of
// the survivors' disks, so it stands for a disaster at that moment, and the chapter still goes on
// to its end. A later one founds a cluster with what they have left.

// PathBackup counts the backups that succeed.
const PathBackup = "backup-saved"

// A vault has the last backup and the last recovery, by the kind of fault that restores each.
type vault struct {
	legacies map[string]*cluster.Legacy
	used     bool // a cluster has been founded with one
}

func (v *vault) keep(k fault.Kind, l *cluster.Legacy) {
	if v.legacies == nil {
		v.legacies = map[string]*cluster.Legacy{}
	}
	v.legacies[k.Name] = l
}

// backUp at times asks a member that has been cut off for long enough to have missed writes.
func backUp(in *injection) string {
	switch {
	case in.restorable == nil:
		return ""
	case in.Random.IntN(3) > 0:
		return askForBackup(in)
	}
	in.Length = 5 * in.ElectionTimeout
	in.After(3*in.ElectionTimeout, in.unlessStopped(func() { in.against(in.target).begin(askForBackup) }))
	return isolate(in)
}

// askForBackup keeps the member's state, as of the moment that it has given the workload a backup.
func askForBackup(in *injection) string {
	m := in.target
	if !m.Running() {
		return ""
	}
	in.restorable.BackUp(m, func() {
		if m.Second() {
			return
		}
		if l, err := m.Save(); err != nil {
			in.Violate(cluster.SnapshotFidelity, "%s could not write a backup: %v", m.Name, err)
		} else {
			in.Count(PathBackup)
			in.operator.vault.keep(fault.Restore, l)
		}
	})
	return m.Name + " is asked for a backup"
}

// doomedWrites is how many a leader is given once it is cut off, for a tail that outreaches its successor's.
const doomedWrites = 16

// disaster is a recovery, half the time just after a leader has been cut off and its successor has written.
// The survivors' logs then end in rival tails. At other times it may follow an acknowledgement.
func disaster(in *injection) string {
	leader := in.Leader()
	switch {
	case in.operator.sequel == nil:
		return ""
	case leader == nil || in.Random.IntN(2) == 0:
		return sim.Pick(in.Random, []func(*injection) string{recoverSurvivors, loseAcknowledger})(in)
	}
	exile := in.against(leader)
	exile.Length = 4 * in.ElectionTimeout
	in.within(0, func() { exile.begin(isolate) })
	batch := make([]byte, in.Limits.BatchBytes) // a leader sends a full one without waiting for the last
	for range doomedWrites {
		in.within(in.ElectionTimeout/2, func() { leader.Propose(in.NewProbeOf(batch), time.Second, func([]byte, error) {}) })
	}
	in.lookout.await(cluster.Elected, func(successor *cluster.Member) {
		successor.Propose(in.NewProbe(), time.Second, func([]byte, error) {
			in.within(0, func() { in.against(leader).begin(func(in *injection) string { return recoverWith(in, successor) }) })
		})
	})
	return leader.Name + " will be cut off, and survive a disaster that follows the next election"
}

func recoverSurvivors(in *injection) string { return recoverWith(in, in.target) }

// loseAcknowledger recovers from most of the others at the moment that the target acknowledges a write.
// Often none of their disks says yet that it is decided.
func loseAcknowledger(in *injection) string {
	recoverOthers := func(in *injection) string {
		others := in.except(in.target)
		sim.Shuffle(in.Random, others)
		return recoverFrom(in, others[:min(len(others)/2+1, len(others))])
	}
	in.target.Propose(in.NewProbe(), time.Second, func(_ []byte, err error) {
		if err == nil {
			in.within(0, func() { in.against(in.target).begin(recoverOthers) })
		}
	})
	return in.target.Name + " will be lost in a disaster, as it acknowledges a write"
}

// recoverWith takes the target, a member that may be the same, and some others.
func recoverWith(in *injection, also *cluster.Member) string {
	sure := slices.Compact([]*cluster.Member{in.target, also})
	survivors := in.except(sure...)
	sim.Shuffle(in.Random, survivors)
	survivors = append(survivors[:in.Random.IntN((len(survivors)+1)/2+1)], sure...)
	sim.Shuffle(in.Random, survivors)
	return recoverFrom(in, survivors)
}

// recoverFrom leaves out those whom the manual says to: the blank, the damaged and the suspect.
func recoverFrom(in *injection, survivors []*cluster.Member) string {
	if survivors = lists.Filter(survivors, func(m *cluster.Member) bool { return m.HoldsData() && !m.Traitor }); len(survivors) == 0 {
		return ""
	}
	switch l, _, err := in.Recover(survivors, in.operator.sequel.NewMachine); {
	case err == nil:
		in.operator.vault.keep(fault.Recover, l)
	case !errors.Is(err, offline.ErrHoldsNothing):
		in.Violate(cluster.NoFalseAlarm, "the sound directories of %s cannot be recovered: %v", names(survivors), err)
	}
	return fmt.Sprintf("the directories of %s are recovered, as if the rest were lost", names(survivors))
}

// besideSuccessor destroys no directory, since an empty one may join the members that linger.
var besideSuccessor = []fault.Kind{
	fault.Loss, fault.Delay, fault.Duplication, fault.Reordering, fault.Partition, fault.PartialPartition, fault.OneWayPartition,
	fault.Crash, fault.Restart, fault.Pause, fault.ClockDrift, fault.ClockJump,
	fault.PowerCut, fault.TornWrite, fault.FailedSync, fault.DiskError, fault.Stall, fault.FullDisk,
	fault.Membership, fault.Transfer, fault.Snapshot,
}

// maxRepeats bounds the requests to the old cluster that are made again to its successor.
const maxRepeats = 8

// playSuccessor restores a legacy on some of the members' machines. The others may run on, as
// members of the old cluster.
func playSuccessor(c *chapter) bool {
	vault := &c.operator.vault
	if vault.legacies[c.Fault.Kind] == nil { // the operator falls back on what the members have left
		c.against(sim.Pick(c.Random, c.Listed())).begin(recoverSurvivors)
	}
	saved := cmp.Or(vault.legacies[c.Fault.Kind], vault.legacies[fault.Recover.Name])
	if saved == nil {
		return false
	}
	l := *saved
	check, err := c.Prepare(c.Cluster, &l)
	if err == nil {
		err = c.found(&l)
	}
	if err != nil {
		c.Violate(cluster.NoFalseAlarm, "a restore failed: %v", err)
		return false
	}
	if saved == vault.legacies[fault.Recover.Name] {
		c.Count(PathRecovered)
	} else {
		c.Count(PathRestored)
	}
	if vault.used {
		c.Count(PathRestoredTwo)
	}
	vault.used = true
	remembered := l.Remembered()
	for i := 0; i < maxRepeats && len(remembered) > 0; i++ {
		// The last are those that only the recovery has run.
		command := remembered[len(remembered)-1-c.Random.IntN(min(len(remembered), 1<<i))]
		c.repeat(command)
	}
	ended := play(c.cfg, c.nemesis, c, c.schedule)
	if ended {
		check(c.Origin())
	}
	return ended && c.Violation == nil
}

func (c *chapter) found(l *cluster.Legacy) error {
	founders := c.Listed()
	sim.Shuffle(c.Random, founders)
	least := c.Cluster.Kind.MinVoters
	founders = founders[:least+c.Random.IntN(len(founders)-least+1)]
	var lingering []*cluster.Member
	for _, m := range c.Members {
		lingers := !m.Removed() && c.Random.IntN(2) == 0
		if slices.Contains(founders, m) {
			continue
		}
		if m.Retire(); lingers {
			m.Start()
			lingering = append(lingering, m)
		}
	}
	if err := c.Succeed(l, founders); err != nil {
		return err
	}
	for _, m := range founders {
		c.After(sim.Span{Most: c.ElectionTimeout}.Draw(c.Random), func() { c.supervisor.revive(m) })
	}
	c.tell(fmt.Sprintf("a new cluster is founded on %s, while %s of the old one run on", names(founders), names(lingering)))
	return nil
}

// repeat proposes a command that the legacy holds, until it is answered or the faults end.
// The cluster sees to it that it does not run again, and gets its first result.
func (c *chapter) repeat(command *cluster.Command) {
	sim.Pick(c.Rand, c.Present()).Propose(command, time.Second, func(_ []byte, err error) {
		if err != nil {
			c.within(200*time.Millisecond, func() { c.repeat(command) })
		}
	})
}

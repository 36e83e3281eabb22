package storesim

import (
	"slices"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// A suspicion is the naive account of which members may not serve, by the corruption checks
// that one store has applied since it was last restored. The store may know of more.
type suspicion struct {
	tally tally
	// Until they agree with a majority, members are outvoted, or have been party to a dispute that had none.
	outvoted, disputing []uint64
	// spells has a number for each member in doubt, which stays the same for as long as that lasts.
	spells map[uint64]int
	serial int
}

// follow is told of each command that the store has applied, and of the alarms after it.
func (s *suspicion) follow(cmd machine.Command, alarms []store.Alarm) {
	switch req, _ := store.Decode(cmd.Data); req := req.(type) { // a malformed one does nothing
	case *store.StartCheck:
		if s.tally.slot != cmd.Slot {
			s.tally = tally{slot: cmd.Slot, asked: req.Members}
		}
	case *store.Report:
		if s.tally.add(req) {
			s.judge()
		}
	case *store.SetAlarm:
	default:
		return
	}
	doubted := s.outvoted
	if slices.Contains(alarms, store.Alarm{Kind: store.Corrupt}) {
		doubted = slices.Concat(doubted, s.disputing)
	}
	before := s.spells
	s.spells = map[uint64]int{}
	for _, id := range doubted {
		if s.spells[id] = before[id]; before[id] == 0 {
			s.serial++
			s.spells[id] = s.serial
		}
	}
}

func (s *suspicion) judge() {
	right := s.tally.right()
	for _, r := range s.tally.reports {
		same := func(id uint64) bool { return id == r.Member }
		switch {
		case s.tally.undecided():
			s.disputing = append(slices.DeleteFunc(s.disputing, same), r.Member)
		case right == nil:
		case r.Digest == right.Digest:
			s.outvoted, s.disputing = slices.DeleteFunc(s.outvoted, same), slices.DeleteFunc(s.disputing, same)
		default:
			s.outvoted = append(slices.DeleteFunc(s.outvoted, same), r.Member)
		}
	}
}

// demandSilence reads from a member that its own store has put in doubt. It must not answer while that lasts.
func (d *divergence) demandSilence(m *cluster.Member) {
	if !takesCalls(m) {
		return
	}
	s, id := serverOf(m).suspicion, d.bootOf(m).Status().ID
	if s == nil || s.spells[id] == 0 {
		return
	}
	spell, outvoted := s.spells[id], slices.Contains(s.outvoted, id)
	if !outvoted {
		d.Count(PathNoMajority)
	}
	m.Read(retryTimeout, func(err error) {
		if err == nil && serverOf(m).suspicion == s && s.spells[id] == spell {
			d.Violate(Corruption, "%s served a read though its digest differed from another's, and it has not agreed since (it was outvoted: %t)", m.Name, outvoted)
		}
	})
}

package store

import (
	"errors"
	"slices"
)

var (
	errAccused = errors.New("a CORRUPT alarm is raised in its name; stop it, move its data directory away and keep it, as it may hold writes that no other member has, " +
		"start it again to resync from the others, and disarm the alarm")
	errOutvoted = errors.New("its state differed from that of most voters in a corruption check, and has not agreed since")
	errSplit    = errors.New("its state differs from another member's, and no majority says which is right; " +
		"bring back the voters that are down, or choose a state and disarm the CORRUPT alarm")
)

// DoubtsMember says why a member must not serve from its copy of the store, if it must not.
//
// An alarm in its name is enough, whoever raised it. Disarming that does not clear a member
// that was outvoted: only agreeing does. An alarm in no member's name puts in doubt the
// members whose digests caused it, and so nobody if a client raised it.
func (s *Store) DoubtsMember(id uint64) error {
	switch verdict := s.lastVerdict(id); {
	case slices.Contains(s.state.alarms, Alarm{Kind: Corrupt, Member: id}):
		return errAccused
	case verdict == Differs:
		return errOutvoted
	case verdict == Unjudged && slices.Contains(s.state.alarms, Alarm{Kind: Corrupt}):
		return errSplit
	}
	return nil
}

// AwaitsAcquittal reports whether all that a member lacks is a check in which it agrees.
func (s *Store) AwaitsAcquittal(id uint64) bool { return errors.Is(s.DoubtsMember(id), errOutvoted) }

// lastVerdict is that of the last check to say anything of a member. It is Unjudged
// only if the digests differed.
func (s *Store) lastVerdict(id uint64) Verdict {
	check := &s.state.check
	for _, f := range check.Findings {
		if f.ID == id && (f.Verdict == Agrees || f.Verdict == Differs || f.Verdict == Unjudged && check.split()) {
			return f.Verdict
		}
	}
	return s.verdicts[id]
}

// keepVerdicts is called before a check takes the place of the last.
func (s *Store) keepVerdicts() {
	verdicts := map[uint64]Verdict{}
	for _, f := range s.state.check.Findings {
		verdicts[f.ID] = s.lastVerdict(f.ID)
	}
	s.verdicts = verdicts
}

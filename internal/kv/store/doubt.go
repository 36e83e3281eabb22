package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

var (
	errAccused = errors.New("a CORRUPT alarm is raised in its name; stop it, move its data directory away and keep it, as it may hold writes that no other member has, " +
		"start it again to resync from the others, and disarm the alarm")
	errOutvoted = errors.New("its state differed from that of most voters in a corruption check, and has not agreed since")
	errSplit    = errors.New("its state differs from another member's, and no majority says which is right; " +
		"bring back the voters that are down, or choose a state and disarm the CORRUPT alarm")
)

// A ruling is a verdict, with the slot at which its check began.
type ruling struct {
	slot    uint64
	verdict Verdict
}

// groundsFormat spells a ruling. It is part of a file's name.
const groundsFormat = "%d-%d"

// DoubtsMember says why a member must not serve from its copy of the store, if it must not.
//
// An alarm in its name is enough, whoever raised it. Disarming that does not clear a member
// that was outvoted: only agreeing does. An alarm in no member's name puts in doubt the
// members whose digests caused it, and so nobody if a client raised it.
func (s *Store) DoubtsMember(id uint64) error {
	if s.state.HasAlarm(Alarm{Kind: Corrupt, Member: id}) {
		return errAccused
	}
	return s.doubtFrom(s.lastRuling(id).verdict)
}

func (s *Store) doubtFrom(verdict Verdict) error {
	switch {
	case verdict == Differs:
		return errOutvoted
	case verdict == Unjudged && slices.Contains(s.state.alarms, Alarm{Kind: Corrupt}):
		return errSplit
	}
	return nil
}

// AwaitsAcquittal reports whether all that a member lacks is a check in which it agrees.
func (s *Store) AwaitsAcquittal(id uint64) bool { return errors.Is(s.DoubtsMember(id), errOutvoted) }

// GroundsAgainst names the verdict that puts a member in doubt, or is empty. A snapshot
// holds the latest check alone, so the member has to keep this beside it.
func (s *Store) GroundsAgainst(id uint64) string {
	r := s.lastRuling(id)
	if s.doubtFrom(r.verdict) == nil {
		return ""
	}
	return fmt.Sprintf(groundsFormat, r.slot, r.verdict)
}

// RecallGrounds takes back what GroundsAgainst returned, perhaps in an earlier process.
// It changes nothing if the store knows of a later verdict, or cannot read the grounds.
func (s *Store) RecallGrounds(id uint64, grounds string) {
	var r ruling
	if _, err := fmt.Sscanf(grounds, groundsFormat, &r.slot, &r.verdict); err != nil || r.verdict != Differs && r.verdict != Unjudged {
		return
	}
	if known := s.rulings[id]; cmp.Or(cmp.Compare(r.slot, known.slot), cmp.Compare(r.verdict, known.verdict)) > 0 {
		s.keepRuling(id, r)
	}
}

// lastRuling is that of the last check to say anything of a member. It is Unjudged
// only if the digests differed, and that does not clear a member that was outvoted.
func (s *Store) lastRuling(id uint64) ruling {
	check, known := &s.state.check, s.rulings[id]
	if check.Began.Slot < known.slot {
		return known // it was recalled, and the log is being applied again
	}
	for _, f := range check.Findings {
		if f.ID == id && (f.Verdict == Agrees || f.Verdict == Differs || f.Verdict == Unjudged && check.split() && known.verdict != Differs) {
			return ruling{check.Began.Slot, f.Verdict}
		}
	}
	return known
}

// keepRulings is called before a check takes the place of the last.
func (s *Store) keepRulings() {
	findings := s.state.check.Findings
	for _, f := range findings {
		s.keepRuling(f.ID, s.lastRuling(f.ID))
	}
	maps.DeleteFunc(s.rulings, func(id uint64, r ruling) bool {
		return (r.verdict == Silent || r.verdict == Agrees) && !slices.ContainsFunc(findings, func(f Finding) bool { return f.ID == id })
	})
}

func (s *Store) keepRuling(id uint64, r ruling) {
	if s.rulings == nil {
		s.rulings = map[uint64]ruling{}
	}
	s.rulings[id] = r
}

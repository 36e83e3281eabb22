package store

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
)

// maxParticipants bounds the members of one check.
const maxParticipants = 256

// A CorruptionCheck compares the members' states at one place in the log. A command begins
// it, and there each member freezes its state. Each hashes that at leisure, and
// reports the digest in another command.
//
// Every member keeps the tally and raises the alarm for itself. The tally depends
// on those commands alone, so it is right even on a member whose keys are not, and
// no member has to be trusted to accuse itself or another.
type CorruptionCheck struct {
	Began Moment
	// Findings has one for each member that was asked. It must not be changed.
	Findings []Finding
	// Agreed is the beginning of the last check, this one included, in which every
	// member reported the same digest. It is zero if there has been none.
	Agreed Moment
}

// A Moment is where and when a check began.
type Moment struct {
	Slot     uint64
	Revision int64
	Time     int64 // of the [StartCheck]
}

// A Participant is a member that is asked for its digest. Only those of voters count
// toward the majority.
type Participant struct {
	ID    uint64
	Voter bool
}

// A Finding is what a check knows of one member.
type Finding struct {
	Participant
	Verdict Verdict
	digest  Digest
}

// A Verdict says how a member's digest compares with that of most voters.
type Verdict byte

// The verdicts. Their numbers are part of the snapshot format.
const (
	// Silent means that the member has not reported.
	Silent Verdict = iota
	// Unjudged means that it has, but that no digest has a majority yet.
	Unjudged
	Agrees
	Differs
)

// CorruptionCheck returns the latest check.
func (v *View) CorruptionCheck() CorruptionCheck { return v.check }

// TakeChecked returns the state that the latest check is of, once. It is nil if the
// store was restored from a snapshot since that check began.
func (s *Store) TakeChecked() *View {
	v := s.checked
	s.checked = nil
	return v
}

// Awaits reports whether the check has asked a member, and not heard from it.
func (c CorruptionCheck) Awaits(member uint64) bool { return c.awaited(member) >= 0 }

func (c CorruptionCheck) awaited(member uint64) int {
	return slices.IndexFunc(c.Findings, func(f Finding) bool { return f.ID == member && f.Verdict == Silent })
}

// Disputed reports whether digests differ, and the voters who could say which is
// right have yet to report.
func (c CorruptionCheck) Disputed() bool {
	return c.split() && slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Voter && f.Verdict == Silent })
}

// split reports whether digests differ, and none has a majority.
func (c CorruptionCheck) split() bool {
	first := slices.IndexFunc(c.Findings, func(f Finding) bool { return f.Verdict == Unjudged })
	return slices.ContainsFunc(c.Findings, func(f Finding) bool {
		return f.Verdict == Unjudged && f.digest != c.Findings[first].digest
	})
}

// majority returns the digest that more than half of the voters have reported.
func (c CorruptionCheck) majority() (Digest, bool) {
	voters, votes := lists.Count(c.Findings, func(f Finding) bool { return f.Voter }), map[Digest]int{}
	for _, f := range c.Findings {
		if f.Voter && f.Verdict != Silent {
			if votes[f.digest]++; votes[f.digest] > voters/2 {
				return f.digest, true
			}
		}
	}
	return Digest{}, false
}

func (s *Store) startCheck(req *StartCheck, slot uint64) {
	v := &s.state
	if v.check.Began.Slot == slot && len(v.check.Findings) > 0 {
		return // reports name a check by its slot, so a slot has only one
	}
	if v.check.Disputed() {
		v.raise(Alarm{Kind: Corrupt})
	}
	s.keepRulings()
	v.check.Began = Moment{slot, v.Revision(), req.Time}
	v.check.Findings = lists.Map(req.Members, func(m Participant) Finding { return Finding{Participant: m} })
	s.checked = s.View()
}

func (v *View) report(r *Report) {
	c := &v.check
	i := c.awaited(r.Member)
	if r.Slot != c.Began.Slot || i < 0 {
		return
	}
	c.Findings = slices.Clone(c.Findings) // frozen views share the old ones
	c.Findings[i].Verdict, c.Findings[i].digest = Unjudged, r.Digest
	if right, ok := c.majority(); ok {
		v.judge(right)
	} else if c.split() && !c.Disputed() {
		v.raise(Alarm{Kind: Corrupt})
	}
}

// judge passes each verdict once, so a late report does not bring back an alarm
// that has been dealt with.
func (v *View) judge(right Digest) {
	c, unanimous := &v.check, true
	for i := range c.Findings {
		f := &c.Findings[i]
		if f.Verdict == Unjudged && f.digest == right {
			f.Verdict = Agrees
		} else if f.Verdict == Unjudged {
			f.Verdict = Differs
			v.raise(Alarm{Kind: Corrupt, Member: f.ID})
		}
		unanimous = unanimous && f.Verdict == Agrees
	}
	if unanimous {
		c.Agreed = c.Began
	}
}

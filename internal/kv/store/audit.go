package store

import "slices"

// maxAuditees bounds the members of one audit.
const maxAuditees = 256

// An Audit compares the members' states at one place in the log. A command begins
// it, and there each member freezes its state. Each hashes that at leisure, and
// reports the digest in another command.
//
// Every member keeps the tally and raises the alarm for itself. The tally depends
// on those commands alone, so it is right even on a member whose keys are not, and
// no member has to be trusted to accuse itself or another.
type Audit struct {
	Began Moment
	// Findings has one for each member that was asked. It must not be changed.
	Findings []Finding
	// Agreed is the beginning of the last audit, this one included, in which every
	// member reported the same digest. It is zero if there has been none.
	Agreed Moment
}

// A Moment is where and when an audit began.
type Moment struct {
	Slot     uint64
	Revision int64
	Time     int64 // of the [StartAudit]
}

// An Auditee is a member that is asked for its digest. Only those of voters count
// toward the majority.
type Auditee struct {
	ID    uint64
	Voter bool
}

// A Finding is what an audit knows of one member.
type Finding struct {
	Auditee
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

// Audit returns the latest audit.
func (v *View) Audit() Audit { return v.audit }

// TakeAudited returns the state that the latest audit is of, once. It is nil if the
// store was restored from a snapshot since that audit began.
func (s *Store) TakeAudited() *View {
	v := s.audited
	s.audited = nil
	return v
}

// Awaits reports whether the audit has asked a member, and not heard from it.
func (a Audit) Awaits(member uint64) bool { return a.awaited(member) >= 0 }

func (a Audit) awaited(member uint64) int {
	return slices.IndexFunc(a.Findings, func(f Finding) bool { return f.ID == member && f.Verdict == Silent })
}

// Disputed reports whether digests differ, and the voters who could say which is
// right have yet to report.
func (a Audit) Disputed() bool {
	return a.split() && slices.ContainsFunc(a.Findings, func(f Finding) bool { return f.Voter && f.Verdict == Silent })
}

// split reports whether digests differ, and none has a majority.
func (a Audit) split() bool {
	first := slices.IndexFunc(a.Findings, func(f Finding) bool { return f.Verdict == Unjudged })
	return slices.ContainsFunc(a.Findings, func(f Finding) bool {
		return f.Verdict == Unjudged && f.digest != a.Findings[first].digest
	})
}

// majority returns the digest that more than half of the voters have reported.
func (a Audit) majority() (Digest, bool) {
	voters, votes := 0, map[Digest]int{}
	for _, f := range a.Findings {
		if f.Voter {
			voters++
		}
	}
	for _, f := range a.Findings {
		if f.Voter && f.Verdict != Silent {
			if votes[f.digest]++; votes[f.digest] > voters/2 {
				return f.digest, true
			}
		}
	}
	return Digest{}, false
}

func (s *Store) startAudit(req *StartAudit, slot uint64) {
	v := &s.state
	if v.audit.Began.Slot == slot && len(v.audit.Findings) > 0 {
		return // reports name an audit by its slot, so a slot has only one
	}
	if v.audit.Disputed() {
		v.raise(Alarm{Kind: Corrupt})
	}
	s.keepVerdicts()
	v.audit.Began, v.audit.Findings = Moment{slot, v.Revision(), req.Time}, nil
	for _, m := range req.Members {
		v.audit.Findings = append(v.audit.Findings, Finding{Auditee: m})
	}
	s.audited = s.View()
}

func (v *View) report(r *Report) {
	a := &v.audit
	i := a.awaited(r.Member)
	if r.Slot != a.Began.Slot || i < 0 {
		return
	}
	a.Findings = slices.Clone(a.Findings) // frozen views share the old ones
	a.Findings[i].Verdict, a.Findings[i].digest = Unjudged, r.Digest
	if right, ok := a.majority(); ok {
		v.judge(right)
	} else if a.split() && !a.Disputed() {
		v.raise(Alarm{Kind: Corrupt})
	}
}

// judge passes each verdict once, so a late report does not bring back an alarm
// that has been dealt with.
func (v *View) judge(right Digest) {
	a, unanimous := &v.audit, true
	for i := range a.Findings {
		f := &a.Findings[i]
		if f.Verdict == Unjudged && f.digest == right {
			f.Verdict = Agrees
		} else if f.Verdict == Unjudged {
			f.Verdict = Differs
			v.raise(Alarm{Kind: Corrupt, Member: f.ID})
		}
		unanimous = unanimous && f.Verdict == Agrees
	}
	if unanimous {
		a.Agreed = a.Began
	}
}

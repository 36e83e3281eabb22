package script

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/cluster"
)

func (r *run) assert(w *words) {
	if !r.condition(w)() {
		failf("it does not hold")
	}
}

func (r *run) expect(w *words) { r.await("it", r.condition(w)) }

func (r *run) during(w *words) {
	length, start := w.duration(), r.World.Now()
	holds := r.condition(w)
	if r.until(length, func() bool { return !holds() }) {
		failf("it did not hold after %v", r.World.Now()-start)
	}
}

func (r *run) condition(w *words) func() bool {
	r.asserted = true
	want := !w.skip("not")
	var holds func() bool
	switch subject := w.next(); subject {
	case "call":
		holds = r.callCondition(w)
	case "decided", "undecided":
		holds = r.membershipCondition(subject == "decided", w)
	case "sent":
		holds = r.sentCondition(w)
	case "log-time-leads":
		is := w.count()
		holds = func() bool { return is(int((r.LogTime() - r.World.ClockBound()).Milliseconds())) }
	case "reached":
		path, enough := w.next(), w.count()
		if !slices.Contains(cluster.Paths(r.Engine), path) {
			failf("there is no path %q", path)
		}
		holds = func() bool { return enough(r.Reached[path]) }
	default:
		members, is := r.who(subject), r.predicate(w)
		return func() bool {
			return !slices.ContainsFunc(members, func(m *cluster.Member) bool { return is(m) != want })
		}
	}
	return func() bool { return holds() == want }
}

func (r *run) predicate(w *words) group {
	name := w.next()
	if list, ok := r.lister(name); ok {
		want := w.rest()
		return func(m *cluster.Member) bool { return m.Running() && slices.Equal(list(m), want) }
	}
	switch name {
	case "running":
		return (*cluster.Member).Running
	case "apart":
		return func(m *cluster.Member) bool { return m.Running() && m.Second() }
	case "keeps":
		part := w.next()
		return func(m *cluster.Member) bool {
			return slices.ContainsFunc(m.Disk.Names(), func(name string) bool {
				return strings.HasPrefix(name, "second-cluster-") && strings.Contains(name, "/"+part)
			})
		}
	case "version":
		is := w.count()
		return func(m *cluster.Member) bool { return m.Running() && is(int(m.Status.Version)) }
	case "copied":
		return hasCopy(dataOf(w.next()))
	case "quarantined":
		return func(m *cluster.Member) bool { return m.Status.Quarantine != nil }
	case "leads":
		return (*cluster.Member).Leads
	case "leaderless":
		return func(m *cluster.Member) bool { return m.Running() && m.Status.Leader.Name == "" }
	case "follows":
		leader := r.member(w.next())
		return func(m *cluster.Member) bool { return m.Status.Leader.Name == leader.Name }
	case "term":
		is := w.count()
		return func(m *cluster.Member) bool { return m.Running() && is(int(m.Status.Epoch)) }
	case "committed":
		is := w.count()
		return func(m *cluster.Member) bool { return m.Running() && is(r.committed(m)) }
	case "journal-files":
		is := w.count()
		return func(m *cluster.Member) bool { return is(len(m.JournalFiles())) }
	case "zeroing":
		return func(m *cluster.Member) bool {
			return slices.ContainsFunc(m.JournalFiles(), func(name string) bool { return strings.HasSuffix(name, "prepared") })
		}
	case "reusing":
		return func(m *cluster.Member) bool {
			return slices.ContainsFunc(m.JournalFiles(), func(name string) bool {
				return strings.HasSuffix(name, "spare") && holdsRecords(m.Disk.Contents(name))
			})
		}
	case "tolerates":
		is := func(spare int) bool { return spare < 0 }
		if !w.skip("none") {
			is = w.count()
		}
		return func(m *cluster.Member) bool { return m.Status.Health != nil && is(m.Status.Health.Tolerates) }
	case "renewed":
		return func(m *cluster.Member) bool { return m.Incarnation != 0 && m.Incarnation != r.notesOf(m.Name).first }
	case "unchanged":
		return r.unchanged
	case "seated":
		return r.seated
	case "suspects":
		return r.suspects(w)
	case "halted":
		reason := lookUp(haltReasons, w.next())
		return func(m *cluster.Member) bool { return errors.Is(m.Err, reason) }
	case "logged":
		text := strings.Join(w.rest(), " ")
		return func(m *cluster.Member) bool {
			return slices.ContainsFunc(r.notesOf(m.Name).logs, func(line string) bool { return strings.Contains(line, text) })
		}
	}
	failf("there is no condition %q", name)
	return nil
}

// lister returns what a condition that compares lists of words is about.
func (r *run) lister(name string) (func(*cluster.Member) []string, bool) {
	switch name {
	case "applied":
		return applied, true
	case "log":
		return r.terms, true
	case "conflicts":
		return conflicts, true
	case "awaits":
		return func(m *cluster.Member) []string { return m.Status.WaitingFor }, true
	case "voters", "learners":
		return func(m *cluster.Member) (names []string) {
			for _, member := range m.Status.Members {
				if member.Voter == (name == "voters") {
					names = append(names, member.Name)
				}
			}
			return names
		}, true
	}
	return nil, false
}

func (r *run) terms(m *cluster.Member) []string {
	var terms []string
	for i := r.mark + 1; i <= m.LastSlot(); i++ {
		terms = append(terms, strconv.Itoa(int(m.EpochAt(i))))
	}
	return terms
}

func (r *run) committed(m *cluster.Member) int { return int(max(m.Status.Decided, r.mark) - r.mark) }

func (r *run) seated(m *cluster.Member) bool {
	memberships := r.Memberships()
	if len(memberships) == 0 {
		return false
	}
	seats := slices.DeleteFunc(slices.Collect(memberships[0].All()), func(s engine.Member) bool { return s.Name != m.Name })
	return len(seats) == 1 && seats[0].ID == m.Incarnation && m.Incarnation != 0
}

var outcomes = map[string]error{
	"ok": nil, "unknown": replica.ErrOutcomeUnknown, "busy": replica.ErrBusy, "invalid": replica.ErrInvalidChange,
	"denied": replica.ErrNotPermitted, "unsupported": errors.ErrUnsupported, "quarantined": replica.ErrQuarantined,
}

func (r *run) callCondition(w *words) func() bool {
	c := lookUp(r.calls, w.next())
	switch {
	case w.skip("pending"):
		return func() bool { return !c.answered }
	case w.skip("saw"):
		want := w.rest()
		return func() bool { return c.answered && c.err == nil && slices.Equal(c.saw, want) }
	}
	outcome := lookUp(outcomes, w.next())
	return func() bool { return c.answered && errors.Is(c.err, outcome) }
}

func (r *run) membershipCondition(decided bool, w *words) func() bool {
	want := w.rest()
	matches := func(m engine.Membership) bool {
		got := namesOf(m.Voters)
		if m.Joint() {
			got = append(append(got, "leaving"), namesOf(m.Outgoing)...)
		}
		return slices.Equal(got, want)
	}
	return func() bool {
		all := r.Memberships()
		return len(all) > 0 && (decided && matches(all[0]) || !decided && slices.ContainsFunc(all[1:], matches))
	}
}

func namesOf(members []engine.Member) []string {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

func (r *run) sentCondition(w *words) func() bool {
	enough, s := w.count(), r.selector(w)
	seen, matched := 0, 0
	return func() bool {
		for ; seen < len(r.sent); seen++ {
			if s.matches(r.sent[seen]) {
				matched++
			}
		}
		return enough(matched)
	}
}

func lookUp[T any](known map[string]T, word string) T {
	value, ok := known[word]
	if !ok {
		failf("%q means nothing here", word)
	}
	return value
}

// holdsRecords reports whether a journal's file has more than zeros after its header and seal.
func holdsRecords(file []byte) bool {
	return len(bytes.TrimRight(file, "\x00")) > 2*process.SectorSize
}

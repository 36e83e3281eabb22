package script

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

// conditions judges a script's assertions.
type conditions struct {
	*stage
	calls    map[string]*call
	packets  *[]packet // that have been sent
	asserted bool
}

func (r *conditions) assert(w *line) {
	if !r.condition(w)() {
		failf("it does not hold")
	}
}

func (r *conditions) expect(w *line) { r.await("it", r.condition(w)) }

func (r *conditions) during(w *line) {
	length, start := w.duration(), r.Now()
	holds := r.condition(w)
	if r.until(length, func() bool { return !holds() }) {
		failf("it did not hold after %v", r.Now()-start)
	}
}

func (r *conditions) condition(w *line) func() bool {
	r.asserted = true
	want := !w.skip("not")
	var holds func() bool
	switch {
	case w.skip("call"):
		holds = r.callCondition(w)
	case w.skip("decided"):
		holds = r.membershipCondition(true, w)
	case w.skip("undecided"):
		holds = r.membershipCondition(false, w)
	case w.skip("sent"):
		holds = r.sentCondition(w)
	case w.skip("copies"):
		holds = r.copiesCondition(w)
	case w.skip("log-time-leads"):
		is := w.count()
		holds = func() bool { return is(int((r.LogTime() - r.ClockBound()).Milliseconds())) }
	case w.skip("stranded"):
		holds = r.Stranded
	case w.skip("reached"):
		path, enough := w.next(), w.count()
		if !slices.Contains(cluster.Paths(r.Engine), path) {
			failf("there is no path %q", path)
		}
		holds = func() bool { return enough(r.Reached[path]) }
	default:
		members, is := w.who(), r.predicate(w)
		return func() bool {
			return !slices.ContainsFunc(members, func(m *cluster.Member) bool { return is(m) != want })
		}
	}
	return func() bool { return holds() == want }
}

func (r *conditions) predicate(w *line) group {
	name := w.next()
	if list := r.lister(name); list != nil {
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
	case "moving":
		return func(m *cluster.Member) bool {
			return slices.ContainsFunc(m.Disk.Names(), func(name string) bool { return strings.HasPrefix(name, "moved-") })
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
		leader := w.member()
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
	case "listed":
		return r.listed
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

// lister returns what a condition that compares lists of words is about, or nil for any other.
func (r *conditions) lister(name string) func(*cluster.Member) []string {
	return map[string]func(*cluster.Member) []string{
		"applied":   applied,
		"log":       r.terms,
		"conflicts": (*cluster.Member).Conflicts,
		"awaits":    func(m *cluster.Member) []string { return m.Status.WaitingFor },
		"voters":    func(m *cluster.Member) []string { return m.NamesOf(true) },
		"learners":  func(m *cluster.Member) []string { return m.NamesOf(false) },
	}[name]
}

func (r *conditions) listed(m *cluster.Member) bool {
	memberships := r.Memberships()
	if len(memberships) == 0 {
		return false
	}
	entries := slices.DeleteFunc(slices.Collect(memberships[0].All()), func(e engine.Member) bool { return e.Name != m.Name })
	return len(entries) == 1 && entries[0].ID == m.Incarnation && m.Incarnation != 0
}

var outcomes = map[string]error{
	"ok": nil, "unknown": replica.ErrOutcomeUnknown, "busy": replica.ErrBusy, "invalid": replica.ErrInvalidChange,
	"denied": replica.ErrNotPermitted, "unsupported": errors.ErrUnsupported,
}

func (r *conditions) callCondition(w *line) func() bool {
	c := lookUp(r.calls, w.next())
	switch {
	case w.skip("pending"):
		return func() bool { return !c.answered }
	case w.skip("quarantined"):
		return func() bool { return errors.Is(c.err, replica.ErrQuarantined) && c.explained }
	case w.skip("saw"):
		want := w.rest()
		return func() bool { return c.answered && c.err == nil && slices.Equal(c.saw, want) }
	}
	outcome := lookUp(outcomes, w.next())
	return func() bool { return c.answered && errors.Is(c.err, outcome) }
}

func (r *conditions) membershipCondition(decided bool, w *line) func() bool {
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
	return lists.Map(members, func(m engine.Member) string { return m.Name })
}

// copiesCondition counts how often the packet that is repeated most was sent. A frame names its receiver.
func (r *conditions) copiesCondition(w *line) func() bool {
	enough, s := w.count(), w.selector()
	return func() bool {
		copies, most := map[string]int{}, 0
		for _, p := range *r.packets {
			if s.matches(p) {
				copies[string(p.Frame)]++
				most = max(most, copies[string(p.Frame)])
			}
		}
		return enough(most)
	}
}

func (r *conditions) sentCondition(w *line) func() bool {
	enough, s := w.count(), w.selector()
	seen, matched := 0, 0
	return func() bool {
		for ; seen < len(*r.packets); seen++ {
			if s.matches((*r.packets)[seen]) {
				matched++
			}
		}
		return enough(matched)
	}
}

// holdsRecords reports whether a journal's file has more than zeros after its header and seal.
func holdsRecords(file []byte) bool {
	return len(bytes.TrimRight(file, "\x00")) > 2*process.SectorSize
}

func (r *conditions) cannotMerge(w *line) {
	r.asserted = true
	if _, _, err := r.Recover(w.who(), r.NewMachine); err == nil || !strings.Contains(err.Error(), "two histories") {
		failf("the recovery was not refused for its two histories: %v", err)
	}
}

// suspects reads NAME forgery, NAME equivocation or NAME flooding.
func (r *conditions) suspects(w *line) group {
	name, charge := w.member().Name, w.next()
	if !slices.Contains([]string{"forgery", "equivocation", "flooding"}, charge) {
		failf("%q means nothing here", charge)
	}
	return func(m *cluster.Member) bool {
		for _, s := range m.Status.Suspects {
			if s.Name == name {
				return charge == "forgery" && s.Forged > 0 || charge == "equivocation" && s.Equivocation != "" || charge == "flooding" && s.OutOfWindow > 0
			}
		}
		return false
	}
}

func hasCopy(data []byte) group {
	return func(m *cluster.Member) bool {
		return slices.ContainsFunc(m.Disk.Names(), func(name string) bool {
			return strings.HasPrefix(name, "replaced-") && bytes.Contains(m.Disk.Contents(name), data)
		})
	}
}

func (r *conditions) unchanged(m *cluster.Member) bool {
	b := r.notesOf(m.Name).backup
	if b == nil {
		failf("%s has no backup", m.Name)
	}
	return m.Disk.Equal(b.disk)
}

var haltReasons = map[string]error{
	"removed": replica.ErrRemoved, "damaged": replica.ErrDamaged, "data-lost": replica.ErrDataLost,
	"no-writers": replica.ErrNoWriters, "no-peer": replica.ErrNoPeerListed,
	"unreadable": journal.ErrVersion, "second-cluster": replica.ErrSecondCluster, "too-new": version.ErrTooNew,
	"disk-full": simdisk.ErrFull, "disk-error": simdisk.ErrIO, "crashed": simdisk.ErrCrashed, "misplaced": replica.ErrMisplaced,
}

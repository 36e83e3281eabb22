package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
)

func digestOf(t failer, v *View) Digest {
	t.Helper()
	d, err := v.Digest(context.Background().Err)
	same(t, "hashing", err, nil)
	return d
}

// beginCheck asks members 1, 2 and so on, of whom the first are voters.
func beginCheck(s *Store, slot uint64, voters, learners int) {
	req := &StartCheck{Time: 1000}
	for i := range voters + learners {
		req.Members = append(req.Members, Participant{uint64(i + 1), i < voters})
	}
	s.Apply(machine.Command{Data: Encode(req), Slot: slot})
}

func accused(s *Store) (members []uint64) {
	for _, a := range s.state.Alarms() {
		members = append(members, a.Member)
	}
	return members
}

func TestCorruptionCheckVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		voters, learners int
		reports          string // each a member and its digest
		agreed           bool
		accused, later   []uint64 // at once, and once the next check has begun
	}{
		"all agree":              {3, 1, "1a 2a 3a 4a", true, nil, nil},
		"a voter is silent":      {3, 0, "1a 2a", false, nil, nil},
		"a learner is silent":    {3, 1, "1a 2a 3a", false, nil, nil},
		"the first differs":      {3, 0, "1b 2a 3a", false, []uint64{1}, []uint64{1}},
		"the last differs":       {3, 0, "1a 2a 3b", false, []uint64{3}, []uint64{3}},
		"two of five differ":     {5, 0, "1b 2b 3a 4a 5a", false, []uint64{1, 2}, []uint64{1, 2}},
		"learners have no vote":  {1, 2, "2b 3b 1a", false, []uint64{2, 3}, []uint64{2, 3}},
		"two voters differ":      {2, 0, "1a 2b", false, []uint64{0}, []uint64{0}},
		"all differ":             {3, 0, "1a 2b 3c", false, []uint64{0}, []uint64{0}},
		"the decider is silent":  {3, 0, "1a 2b", false, nil, []uint64{0}},
		"a repeat counts once":   {3, 0, "1b 1b 1a 2a 3a", false, []uint64{1}, []uint64{1}},
		"a stranger is not seen": {2, 0, "9b 1a 2a", true, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := New()
			beginCheck(s, 5, c.voters, c.learners)
			for report := range strings.FieldsSeq(c.reports) {
				must(t, s, &Report{5, uint64(report[0] - '0'), Digest{report[1]}})
				restore(t, s, snapshotOf(t, s.Peek()))
			}
			same(t, "accused", accused(s), c.accused)
			beginCheck(s, 6, c.voters, c.learners)
			same(t, "accused later", accused(s), c.later)
			same(t, "agreed", s.state.check.Agreed == Moment{5, 1, 1000}, c.agreed)
		})
	}
}

func TestAFullTableOfAlarmsHidesNoCorruption(t *testing.T) {
	full := []Alarm{quotaAlarm, {3, 1}, {3, 2}}
	// The first release drops the alarm, and until the version rises every member must do as it does.
	for v, want := range map[cluster.Number][]Alarm{cluster.V1: full, cluster.V2: {quotaAlarm, {Corrupt, 3}, {3, 1}}} {
		s := New()
		s.UseVersion(v)
		s.UseLimits(Limits{SweepStep: 1, Alarms: len(full)})
		for _, a := range full {
			must(t, s, &SetAlarm{a, true})
		}
		beginCheck(s, 4, 3, 0)
		for i, digest := range []byte("aab") {
			must(t, s, &Report{4, uint64(i + 1), Digest{digest}})
		}
		same(t, fmt.Sprint("the alarms at version ", v), s.Peek().Alarms(), want)
	}
}

func TestLateReports(t *testing.T) {
	s := New()
	beginCheck(s, 5, 3, 1)
	beginCheck(s, 6, 3, 1)
	must(t, s, &Report{5, 1, Digest{9}})
	same(t, "awaited after a report for the check before", s.state.check.Awaits(1), true)

	frozen := s.View()
	for i, digest := range []Digest{{1}, {1}, {2}} {
		must(t, s, &Report{6, uint64(i + 1), digest})
	}
	same(t, "awaited in a frozen view", frozen.CorruptionCheck().Awaits(1), true)
	same(t, "disarmed", must(t, s, &SetAlarm{Alarm{Corrupt, 3}, false}).Count, 1)
	must(t, s, &Report{6, 4, Digest{1}})
	same(t, "accused again", accused(s), []uint64{})
}

func TestAnOutvotedMemberIsInDoubtUntilItAgrees(t *testing.T) {
	s := New()
	check := func(slot uint64, reports string, want error) {
		beginCheck(s, slot, 3, 0)
		for report := range strings.FieldsSeq(reports) {
			must(t, s, &Report{slot, uint64(report[0] - '0'), Digest{report[1]}})
		}
		must(t, s, &SetAlarm{Alarm{Corrupt, 1}, false})
		must(t, s, &SetAlarm{Alarm{Corrupt, 0}, false})
		same(t, "the doubt after "+reports, s.DoubtsMember(1), want)
	}
	check(5, "1b 2a 3a", errOutvoted)
	check(6, "1b 2a", errOutvoted)
	check(7, "2a 3a", errOutvoted)
	check(8, "1a 2a", nil)
}

func TestASplitWithNoMajorityPutsThoseWhoReportedInDoubt(t *testing.T) {
	s := New()
	doubts := func() []error { return []error{s.DoubtsMember(1), s.DoubtsMember(2), s.DoubtsMember(3)} }
	report := func(slot uint64, digests string) {
		for i := range digests {
			must(t, s, &Report{slot, uint64(i + 1), Digest{digests[i]}})
		}
	}
	alarm := func(raised bool) { must(t, s, &SetAlarm{Alarm{Kind: Corrupt}, raised}) }
	nobody := make([]error, 3)

	beginCheck(s, 4, 3, 0)
	report(4, "a")
	alarm(true)
	same(t, "under a client's alarm", doubts(), nobody)
	alarm(false)

	beginCheck(s, 5, 3, 0)
	report(5, "ab")
	same(t, "while the third voter may yet decide", doubts(), nobody)
	beginCheck(s, 6, 3, 0)
	same(t, "once it has failed to", doubts(), []error{errSplit, errSplit, nil})
	report(6, "abc")
	same(t, "when all differ", doubts(), []error{errSplit, errSplit, errSplit})
	alarm(false)
	same(t, "once the alarm is disarmed", doubts(), nobody)

	beginCheck(s, 7, 3, 0)
	report(7, "baa")
	must(t, s, &SetAlarm{Alarm{Corrupt, 1}, false})
	beginCheck(s, 8, 3, 0)
	report(8, "abc")
	alarm(false)
	same(t, "after a split that followed an outvoting", doubts(), []error{errOutvoted, nil, nil})
}

func TestRecalledGroundsYieldOnlyToALaterCheck(t *testing.T) {
	check := func(s *Store, slot uint64, digests string) {
		beginCheck(s, slot, 3, 0)
		for i := range digests {
			must(t, s, &Report{slot, uint64(i + 1), Digest{digests[i]}})
		}
		must(t, s, &SetAlarm{Alarm{Corrupt, 1}, false})
	}
	earlier, s := New(), New()
	check(earlier, 6, "baa")
	grounds := earlier.GroundsAgainst(1)
	same(t, "the grounds, which a file's name holds", grounds, "6-3")

	for _, unreadable := range []string{"", "6", "6-2", "6-9", "x-3"} {
		s.RecallGrounds(1, unreadable)
		same(t, "the doubt on the grounds "+unreadable, s.DoubtsMember(1), nil)
	}
	s.RecallGrounds(1, grounds)
	check(s, 5, "aaa")
	same(t, "the doubt after an earlier check is applied again", s.DoubtsMember(1), errOutvoted)
	check(s, 6, "baa")
	check(s, 7, "aaa")
	check(s, 8, "")
	s.RecallGrounds(1, grounds)
	same(t, "the doubt after an acquittal", s.DoubtsMember(1), nil)
	same(t, "the grounds then", s.GroundsAgainst(1), "")
}

func TestACorruptionCheckIsOfTheStateAtItsCommand(t *testing.T) {
	s, other := sample(t), sample(t)
	beginCheck(s, 5, 2, 0)
	beginCheck(other, 5, 2, 0)
	must(t, s, put("later", ""))
	beginCheck(s, 5, 2, 0)
	same(t, "digest", digestOf(t, s.TakeChecked()), digestOf(t, other.Peek()))
	restore(t, other, snapshotOf(t, s.Peek()))
	same(t, "taken twice, or after a restore", []*View{s.TakeChecked(), other.TakeChecked()}, []*View{nil, nil})
}

func TestDigestCoversTheWholeStore(t *testing.T) {
	for _, v := range []cluster.Number{cluster.V1, cluster.V2} {
		checkDigestCovers(t, func() *View { s := sample(t); s.UseVersion(v); return s.Peek() })
	}
}

func TestDigestIsLogicalFromVersion2(t *testing.T) {
	s := sample(t)
	same(t, "at version 1", fmt.Sprintf("%x", digestOf(t, s.Peek())), fmt.Sprintf("%x", sha256.Sum256(append(appendInts(nil, s.state.Bytes()), snapshotOf(t, s.Peek())...))))
	s.UseVersion(cluster.V2)
	const pinned = "e5e76932b4dbcd1a0e5d6398c16e8df64ad2db0f15fcc7357db5a23ecf1cd184" // members of different releases must agree
	same(t, "at version 2", fmt.Sprintf("%x", digestOf(t, s.Peek())), pinned)

	before := snapshotOf(t, s.Peek())
	s.compactAtOnce(s.state.Compacted())
	same(t, "the sweep has changed the snapshot", bytes.Equal(snapshotOf(t, s.Peek()), before), false)
	same(t, "after the sweep", fmt.Sprintf("%x", digestOf(t, s.Peek())), pinned)
}

func checkDigestCovers(t *testing.T, sampled func() *View) {
	seen := []Digest{digestOf(t, sampled())}
	for name, damage := range map[string]func(*View){
		"a key":        func(v *View) { v.get([]byte("b"), 5)[keyOffset]++ },
		"an old value": func(v *View) { v.get([]byte("a"), 4).keyValue().Value[0]++ },
		"a tombstone":  func(v *View) { v.dead = emptyView().dead },
		"a lease":      func(v *View) { v.leases.Set(lease{id: 7, ttl: 60, deadline: 1}) },
		"the bytes":    func(v *View) { v.space.total++ },
		"the quota":    func(v *View) { v.space.quota++ },
	} {
		v := sampled()
		damage(v)
		same(t, "missed "+name, slices.Contains(seen, digestOf(t, v)), false)
		seen = append(seen, digestOf(t, v))
	}
}

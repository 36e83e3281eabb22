package storesim

import (
	"bytes"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// The canary is the value of the empty key, which no client can ask for. So when one bit of it
// flips in a member's memory, only a corruption check can tell. The other checkers excuse
// no answer, and of a snapshot only that bit.
var (
	soundCanary  = []byte("the canary is b")
	spoiltCanary = []byte("the canary is c")
)

// A divergence is the fault that spoils one store's canary, once in a run, and the operator who
// deals with the alarm. The damage reaches whoever restores a snapshot of that store.
type divergence struct {
	*client
	leases *leaseSet
	// reports has the first digest of each check from a sound store, and from a spoilt one.
	reports map[store.Moment]*[2]*store.Report

	victim *cluster.Member
	spread bool // another member has restored a spoilt snapshot
	// Until slowUntil, only the victim and one witness get their digests into the log, so no majority may form.
	slowUntil time.Duration
	witness   *cluster.Member

	noticed, mayDisarm, disarmed, stopped bool
	// Once it is cured, every canary is sound, as if each spoilt store had been replaced.
	cured   bool
	curedAt uint64 // the last slot that was decided by then
}

// canaryIn returns the very bytes that a view holds, or nil.
func canaryIn(v *store.View) []byte {
	if res, _ := v.Range(&store.Range{}); len(res.KVs) > 0 { // the present is never refused
		return res.KVs[0].Value
	}
	return nil
}

func isSpoilt(v *store.View) bool { return bytes.Equal(canaryIn(v), spoiltCanary) }

func hasSpoiltStore(m *cluster.Member) bool { return isSpoilt(serverOf(m).Peek()) }

func (d *divergence) plantCanary() {
	absent := store.Compare{Field: store.FieldVersion, Relation: store.Equal}
	d.ask(d.anyMember(), &store.Txn{If: []store.Compare{absent}, Then: []store.Op{&store.Put{Value: soundCanary}}}, func(a *answer) {
		if (a == nil || a.refusal != nil) && !d.finishing {
			d.After(retryTimeout, d.plantCanary)
		}
	})
}

// Diverge implements [search.Diverger].
func (w *workload) Diverge(m *cluster.Member) bool {
	d, s := &w.maintenance.divergence, serverOf(m)
	if d.victim != nil || canaryIn(s.Peek()) == nil {
		return false
	}
	d.victim, d.InDoubt = m, true
	d.Excuse = func(snapshot []byte) []byte { return bytes.Replace(snapshot, spoiltCanary, soundCanary, 1) }
	copy(canaryIn(s.Peek()), spoiltCanary)
	if d.oneIn(3) {
		d.slowUntil = d.Now() + sim.Span{Least: 2 * time.Second, Most: 6 * time.Second}.Draw(d.Rand)
	}
	w.frontEnds.open() // so that a gate meets the quarantine
	d.tend()
	return true
}

// holdsBack reports whether a member's digest is to be lost on its way to the log.
func (d *divergence) holdsBack(m *cluster.Member) bool {
	if d.Now() >= d.slowUntil || d.noticed || d.finishing || m == d.victim {
		return false
	}
	if d.witness == nil {
		d.witness = m
	}
	return m != d.witness
}

func (d *divergence) noteCommand(s *server, cmd machine.Command) {
	if d.victim == nil {
		return
	}
	if s.suspicion == nil {
		s.suspicion = new(suspicion)
	}
	s.suspicion.follow(cmd, s.Peek().Alarms())
}

func (d *divergence) noteRestore(s *server) {
	if d.victim == nil || !isSpoilt(s.Peek()) {
		return
	}
	if d.spread = d.spread || s != serverOf(d.victim); d.cured {
		copy(canaryIn(s.Peek()), soundCanary)
	}
}

func (d *divergence) cure() {
	d.cured, d.mayDisarm, d.curedAt = true, true, uint64(d.Decided())
	for _, m := range d.Members {
		copy(canaryIn(serverOf(m).Peek()), soundCanary)
	}
}

// tend looks at one member after another, until all have agreed again.
func (d *divergence) tend() {
	m := d.anyMember()
	v := serverOf(m).Peek()
	for _, each := range d.Members {
		d.demandSilence(each)
	}
	switch alarms := lists.Filter(v.Alarms(), isCorrupt); {
	case len(alarms) > 0 && !d.noticed:
		d.investigate(m, alarms[0])
	case len(alarms) > 0 && d.mayDisarm:
		d.disarmed = true
		d.ask(m, &store.SetAlarm{Alarm: sim.Pick(d.Rand, alarms)}, func(*answer) {})
	case len(alarms) > 0:
	case d.cured && v.CorruptionCheck().Agreed.Slot > d.curedAt:
		d.InDoubt = false
		d.leases.restartAging()
		return
	case !d.cured && !slices.ContainsFunc(d.Members, hasSpoiltStore):
		d.cure() // a restart has done it, but for the snapshots
	}
	d.After(sim.Span{Most: 200 * time.Millisecond}.Draw(d.Rand), func() {
		if !d.stopped {
			d.tend()
		}
	})
}

// investigate follows the first alarm. More often than not, the operator disarms it before the cure.
func (d *divergence) investigate(m *cluster.Member, alarm store.Alarm) {
	d.noticed = true
	d.Count(PathDivergenceNoticed)
	if named, ok := lists.Find(m.Status.Members, func(s replica.MemberStatus) bool { return s.ID == alarm.Member }); ok {
		// A read has to reflect the alarm once a later write is acknowledged.
		m.Propose(d.NewProbe(), callTimeout, func(_ []byte, err error) {
			if err == nil {
				d.demandQuarantine(d.Member(named.Name))
			}
		})
	}
	wait := sim.Span{Most: time.Second}
	d.After(wait.Draw(d.Rand), func() {
		if d.mayDisarm = true; d.oneIn(4) {
			d.cure()
		} else {
			d.After(2*time.Second+wait.Draw(d.Rand), d.cure)
		}
	})
}

// demandQuarantine reads from the member that was blamed, again and again. Neither disarming nor a
// restart may acquit it: only agreeing does, and the victim cannot while it alone is spoilt.
func (d *divergence) demandQuarantine(m *cluster.Member) {
	m.Read(retryTimeout, func(err error) {
		switch {
		case d.cured:
		case err == nil && (!d.disarmed || m == d.victim && !d.spread && hasSpoiltStore(m)):
			d.Violate(Corruption, "%s served a read after a corruption check had outvoted it (its alarm was disarmed: %t)", m.Name, d.disarmed)
		default:
			d.After(sim.Span{Least: time.Millisecond, Most: 40 * time.Millisecond}.Draw(d.Rand), func() { d.demandQuarantine(m) })
		}
	})
}

// awaitAgreement requires the damage to be noticed and put right, unless every member has it.
func (d *divergence) awaitAgreement(members []*cluster.Member) {
	agreed := func() bool { return !d.InDoubt || !d.noticed && lists.Count(members, hasSpoiltStore) == len(members) }
	if !d.Poll(settleLimit, settlePeriod, agreed) {
		d.Violate(Corruption, "%v after all was healed, the members have not agreed since a store diverged (an alarm was raised: %t)", settleLimit, d.noticed)
	}
}

// noteCheck follows the replay too, since a member may answer a check that began before it restarted.
func (s *server) noteCheck() {
	if began := s.Peek().CorruptionCheck().Began; began != s.check {
		s.check, s.checked = began, s.View()
	}
}

// checkReport requires the digests of one check to be equal exactly where the canaries are. Given
// that, the naive store's tally says who is to be blamed.
func (b *maintainer) checkReport(r *store.Report) {
	if r == b.lastReport {
		return // it was hashed earlier
	}
	d, own := &b.set.divergence, 0
	if b.lastReport = r; isSpoilt(b.server.checked) {
		own = 1
	}
	d.Count(PathDigestReported)
	if d.reports[b.server.check] == nil {
		d.reports[b.server.check] = new([2]*store.Report)
	}
	first := d.reports[b.server.check]
	switch alike, unlike := first[own], first[1-own]; {
	case alike != nil && alike.Digest != r.Digest:
		d.Violate(cluster.NoFalseAlarm, "%s reports another digest of slot %d than a member with the same state", b.member.Name, r.Slot)
	case unlike != nil && unlike.Digest == r.Digest:
		d.Violate(Corruption, "%s reports the same digest of slot %d as a member with another state", b.member.Name, r.Slot)
	}
	first[own] = r
}

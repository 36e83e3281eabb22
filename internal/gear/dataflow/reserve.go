package dataflow

import (
	"errors"
	"slices"

	"github.com/synod/synod/internal/base/wire"
)

// This file is the side of the gear's home; guest.go is that of the other sites.
//
//	home                     site
//	watch              ->                     once, at setup
//	                   <-    present, absent  at each change
//	reserve            ->                     site by site, once all are present
//	                   <-    granted, refused
//	commit, release    ->                     to the earlier sites
//
// Nothing can fail after the last site, so it gives up its values at once, and a
// gear with one site locks nothing.
//
// There is no deadlock: a gear waits for a lock only at its first site, where it
// holds none. There is no livelock: a refusal means that another gear has consumed a
// value, or holds the lock and is asking at a later site, and that chain has an end.

func (sc *scheduler) watch(s *site) {
	sc.lastSite++
	s.id, s.present, s.gone = sc.lastSite, false, false
	s.link.sites[s.id] = s
	m := wire.AppendCount(wire.AppendBytes(about(kindWatch, s.id), s.gear), len(s.wants))
	for _, w := range s.wants {
		m = appendInput(m, w.Input)
	}
	s.link.send(m, 0)
}

func (sc *scheduler) tell(s *site, kind byte) {
	if !s.gone {
		s.link.send(about(kind, s.id), 0)
	}
}

// try begins an attempt, if every input of a waiting task is reported present.
func (sc *scheduler) try(t *task) {
	all := !sc.leaving
	for _, s := range t.sites {
		if s.link != nil {
			all = all && s.present
		} else if supply, err := sc.queues.supply(&s.claim); err != nil {
			t.failure = err
			sc.reconsider(t)
			return
		} else if supply != available {
			return
		}
	}
	if all {
		t.state = Reserving
		sc.advance(t)
	}
}

// advance reserves at the next site, or commits if there is none.
func (sc *scheduler) advance(t *task) {
	for ; t.granted < len(t.sites); t.granted++ {
		s := t.sites[t.granted]
		if s.link != nil && s.present {
			m := wire.AppendBool(about(kindReserve, s.id), t.granted == 0)
			s.link.send(wire.AppendBool(m, t.granted == len(t.sites)-1), 0)
			return
		}
		if s.link != nil || !sc.reserveHere(s) {
			sc.backOff(t)
			return
		}
	}
	sc.commit(t)
}

func (sc *scheduler) reserveHere(s *site) bool {
	if supply, _ := sc.queues.supply(&s.claim); supply != available { // try will meet the error
		return false
	}
	for i, slot := range s.slots {
		s.task.Values[slot] = s.wants[i].value()
	}
	sc.queues.setReserved(&s.claim, true)
	return true
}

func (sc *scheduler) commit(t *task) {
	for i, s := range t.sites {
		if s.link == nil {
			sc.queues.consume(&s.claim)
			continue
		}
		if i < len(t.sites)-1 {
			sc.tell(s, kindCommit)
		}
		delete(s.link.sites, s.id)
	}
	t.state = Ready
	sc.ready.push(t)
}

// backOff ends an attempt that was refused.
func (sc *scheduler) backOff(t *task) {
	for i, s := range t.sites {
		if s.link == nil {
			sc.queues.setReserved(&s.claim, false)
			sc.queues.touch(s.wants[0].queue) // for what was not reviewed during the attempt
		} else if i < t.granted {
			sc.tell(s, kindRelease)
		}
	}
	clear(t.Values)
	t.state, t.granted = Waiting, 0
	sc.reconsider(t)
}

func (s *site) asked() bool { return s.task.state == Reserving && s.task.sites[s.task.granted] == s }

// lose notes that a neighbour has forgotten a claim. If it had granted it, the
// attempt goes on with the values in hand, since the neighbour has dropped its own.
func (sc *scheduler) lose(s *site) {
	s.present, s.gone = false, true
	if s.asked() {
		sc.backOff(s.task)
	} else if s.task.state == Waiting {
		sc.reconsider(s.task)
	}
}

// onReport handles present, absent and refused.
func (sc *scheduler) onReport(l *link, kind byte, r *wire.Reader) {
	s := l.sites[r.Uint()]
	if r.Finish() != nil || s == nil { // it crossed with a cancel
		return
	}
	s.present = kind == kindPresent
	if kind == kindRefused && s.asked() {
		sc.backOff(s.task)
	} else if s.present && s.task.state == Waiting {
		sc.try(s.task)
	}
}

func (sc *scheduler) onGranted(l *link, r *wire.Reader) {
	s := l.sites[r.Uint()]
	if s == nil || !s.asked() {
		r.Fail()
		return
	}
	t := s.task
	s.present = true // whatever crossed with the request
	for _, slot := range s.slots {
		t.Values[slot] = readValue(r)
	}
	clock := readClock(r)
	if r.Finish() != nil {
		return
	}
	sc.tracer.receipt(l, clock, "grant", s.wants[0].Key)
	// Until a commit, the values of an earlier site are still that site's own.
	if t.granted++; t.granted == len(t.sites) {
		for i, w := range s.wants {
			if !w.Peek {
				sc.recordings.addInFlight(l, w.Key, t.Values[s.slots[i]])
			}
		}
	}
	sc.advance(t)
}

func (sc *scheduler) onFailed(l *link, r *wire.Reader) {
	s, why := l.sites[r.Uint()], r.Text()
	if r.Finish() != nil || s == nil {
		return
	}
	if slices.Index(s.task.sites, s) < s.task.granted { // a site cannot fail what it granted
		r.Fail()
		return
	}
	s.task.failure = errors.New(why)
	sc.lose(s)
}

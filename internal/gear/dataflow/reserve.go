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

func (n *Node) watch(s *site) {
	n.lastSite++
	s.id, s.present, s.gone = n.lastSite, false, false
	s.link.sites[s.id] = s
	m := wire.AppendCount(wire.AppendBytes(about(kindWatch, s.id), s.gear), len(s.wants))
	for _, w := range s.wants {
		m = appendInput(m, w.Input)
	}
	n.send(s.link, m, 0)
}

func (n *Node) tell(s *site, kind byte) {
	if !s.gone {
		n.send(s.link, about(kind, s.id), 0)
	}
}

// try begins an attempt, if every input of a waiting task is reported present.
func (n *Node) try(t *task) {
	all := !n.leaving
	for _, s := range t.sites {
		if s.link != nil {
			all = all && s.present
		} else if supply, err := n.supply(&s.claim); err != nil {
			t.doom = err
			n.reconsider(t)
			return
		} else if supply != available {
			return
		}
	}
	if all {
		t.state = Reserving
		n.advance(t)
	}
}

// advance reserves at the next site, or commits if there is none.
func (n *Node) advance(t *task) {
	for ; t.granted < len(t.sites); t.granted++ {
		s := t.sites[t.granted]
		if s.link != nil && s.present {
			m := wire.AppendBool(about(kindReserve, s.id), t.granted == 0)
			n.send(s.link, wire.AppendBool(m, t.granted == len(t.sites)-1), 0)
			return
		}
		if s.link != nil || !n.reserveHere(s) {
			n.backOff(t)
			return
		}
	}
	n.commit(t)
}

func (n *Node) reserveHere(s *site) bool {
	if supply, _ := n.supply(&s.claim); supply != available { // try will meet the error
		return false
	}
	for i, slot := range s.slots {
		s.task.Values[slot] = s.wants[i].value()
	}
	n.setReserved(&s.claim, true)
	return true
}

func (n *Node) commit(t *task) {
	for i, s := range t.sites {
		if s.link == nil {
			n.consume(&s.claim)
			continue
		}
		if i < len(t.sites)-1 {
			n.tell(s, kindCommit)
		}
		delete(s.link.sites, s.id)
	}
	t.state = Ready
	n.ready.push(t)
}

// backOff ends an attempt that was refused.
func (n *Node) backOff(t *task) {
	for i, s := range t.sites {
		if s.link == nil {
			n.setReserved(&s.claim, false)
			n.touch(s.wants[0].queue) // for what was not reviewed during the attempt
		} else if i < t.granted {
			n.tell(s, kindRelease)
		}
	}
	clear(t.Values)
	t.state, t.granted = Waiting, 0
	n.reconsider(t)
}

func (s *site) asked() bool { return s.task.state == Reserving && s.task.sites[s.task.granted] == s }

// lose notes that a neighbour has forgotten a claim. If it had granted it, the
// attempt goes on with the values in hand, since the neighbour has dropped its own.
func (n *Node) lose(s *site) {
	s.present, s.gone = false, true
	if s.asked() {
		n.backOff(s.task)
	} else if s.task.state == Waiting {
		n.reconsider(s.task)
	}
}

// onReport handles present, absent and refused.
func (n *Node) onReport(l *link, kind byte, r *wire.Reader) {
	s := l.sites[r.Uint()]
	if r.Finish() != nil || s == nil { // it crossed with a cancel
		return
	}
	s.present = kind == kindPresent
	if kind == kindRefused && s.asked() {
		n.backOff(s.task)
	} else if s.present && s.task.state == Waiting {
		n.try(s.task)
	}
}

func (n *Node) onGranted(l *link, r *wire.Reader) {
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
	n.traceReceipt(l, clock, "grant", s.wants[0].Key)
	// Until a commit, the values of an earlier site are still that site's own.
	if t.granted++; t.granted == len(t.sites) {
		for i, w := range s.wants {
			if !w.Peek {
				n.recordInFlight(l, w.Key, t.Values[s.slots[i]])
			}
		}
	}
	n.advance(t)
}

func (n *Node) onFailed(l *link, r *wire.Reader) {
	s, why := l.sites[r.Uint()], r.Text()
	if r.Finish() != nil || s == nil {
		return
	}
	if slices.Index(s.task.sites, s) < s.task.granted { // a site cannot fail what it granted
		r.Fail()
		return
	}
	s.task.doom = errors.New(why)
	n.lose(s)
}

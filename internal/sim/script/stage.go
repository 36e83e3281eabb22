package script

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim/cluster"
)

// A stage is a script's cluster, and what the script remembers of it.
type stage struct {
	*cluster.Cluster             // nil until the script has made it
	origin           engine.Slot // after which log entries are counted
	notes            map[string]*notes
}

// notes is what a stage remembers of one member.
type notes struct {
	first  engine.NodeID
	logs   []string
	resume func()
	backup *backup
	double *cluster.Member
	lies   []func() // what ends each
	// doomed says that the member's next death is a power cut.
	doomed     bool
	supervised bool
}

func (s *stage) named(name string) *cluster.Member {
	m := s.Member(name)
	if original, ok := strings.CutSuffix(name, ".copy"); ok {
		m = s.notesOf(original).double
	}
	if m == nil {
		failf("there is no member %q", name)
	}
	return m
}

// until lets time pass, up to a limit, and reports whether done came to hold.
func (s *stage) until(limit time.Duration, done func() bool) (ok bool) {
	s.Guard(func() { ok = s.RunUntil(limit, done) })
	return ok
}

func (s *stage) pass(d time.Duration) { s.until(d, func() bool { return false }) }

func (s *stage) await(what string, done func() bool) {
	if !s.until(waitLimit, done) {
		failf("waited %v in vain for %s", waitLimit, what)
	}
}

func (s *stage) notesOf(name string) *notes {
	if s.notes[name] == nil {
		s.notes[name] = new(notes)
	}
	return s.notes[name]
}

func (s *stage) noteEnd(m *cluster.Member) {
	if n := s.notesOf(m.Name); n.doomed {
		n.doomed = false
		m.Disk.PowerCut()
	}
	if s.notesOf(m.Name).supervised {
		s.After(restartTime, m.Start)
	}
}

func (s *stage) noteStatus(m *cluster.Member) {
	n := s.notesOf(m.Name)
	if n.first == 0 {
		n.first = m.Status.Incarnation
	}
	// An old copy looks sound at boot, yet its member has cause to give it up.
	if b := n.backup; b != nil && b.putBack && b.incarnation == m.Incarnation {
		m.Damaged = true
	}
}

func (s *stage) setOrigin(*line) {
	for _, m := range s.Members {
		s.origin = max(s.origin, m.LastSlot())
	}
}

func (s *stage) terms(m *cluster.Member) []string {
	var terms []string
	for i := s.origin + 1; i <= m.LastSlot(); i++ {
		terms = append(terms, strconv.Itoa(int(m.EpochAt(i))))
	}
	return terms
}

func (s *stage) committed(m *cluster.Member) int {
	return int(max(m.Status.Decided, s.origin) - s.origin)
}

// describe says how things stand, for the reader of a failure.
func (s *stage) describe() string {
	if s.Cluster == nil {
		return ""
	}
	text := fmt.Sprintf("\nat %v:", s.Now())
	for _, m := range s.Members {
		if !m.Running() {
			text += fmt.Sprintf("\n  %s is down: %v", m.Name, m.Err)
			continue
		}
		terms := s.terms(m)
		text += fmt.Sprintf("\n  %s: term %d, leader %q, committed %d, log ends %v, applied %v", m.Name,
			m.Status.Epoch, m.Status.Leader.Name, s.committed(m), terms[max(0, len(terms)-16):], applied(m))
	}
	return text
}

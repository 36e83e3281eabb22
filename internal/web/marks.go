package web

import (
	"cmp"
	"fmt"

	"github.com/synod/synod/internal/clock/causal"
)

// A mark is a turning point of a run.
type mark struct {
	Event int    `json:"event"`
	Type  string `json:"type"` // fault, heal, election, leader or violation
	Text  string `json:"text"`
	// Until is the event that heals a fault, or the length of a trace that the fault outlasts.
	// It is zero for one that is over at once.
	Until int `json:"until,omitempty"`
	// Doubt, unless zero, is the event from which a fault may be over.
	Doubt int `json:"doubt,omitempty"`
}

// A marker picks out the turning points.
type marker struct {
	epochName string
	marks     []mark
	faults    map[string]*blows // those not yet healed
	told      map[string]bool
}

// blows are the faults that a trace does not tell apart. There is just one, unless the trace is of version 1.
type blows struct {
	marks  []int // as indexes
	healed int
	lasts  bool
}

func newMarker(epochName string) *marker {
	return &marker{epochName: epochName, marks: []mark{}, faults: map[string]*blows{}, told: map[string]bool{}}
}

func (m *marker) see(i int, e *causal.Record, x extras) {
	switch {
	case e.Type == "violation":
		m.add(i, e.Type, legible(e.Kind+": "+e.Text))
	case e.Type == "fault":
		b := cmp.Or(m.faults[faultKey(e, x)], &blows{lasts: x.Lasts || x.Blow == 0})
		m.faults[faultKey(e, x)], b.marks = b, append(b.marks, len(m.marks))
		m.add(i, e.Type, legible(cmp.Or(e.Text, e.Kind)))
	case e.Type == "heal":
		m.heal(i, faultKey(e, x))
	case e.Type == "state" && x.State.Role == "leader":
		m.addOnce(i, "leader", fmt.Sprintf("%s leads in %s %d", legible(e.Node), m.epochName, x.Term))
	case e.Type == causal.TypeSend && e.Kind == "view-change":
		m.addOnce(i, "election", fmt.Sprintf("The change to view %d begins", x.Term))
	}
}

func (m *marker) add(i int, kind, text string) {
	m.marks = append(m.marks, mark{Event: i, Type: kind, Text: text})
}

func (m *marker) addOnce(i int, kind, text string) {
	if !m.told[text] {
		m.told[text] = true
		m.add(i, kind, text)
	}
}

func (m *marker) heal(i int, key string) {
	b := m.faults[key]
	if b == nil {
		return
	}
	if b.healed++; b.healed < len(b.marks) {
		for _, at := range b.marks {
			m.marks[at].Doubt = cmp.Or(m.marks[at].Doubt, i)
		}
		m.add(i, "heal", "Over: one of several blows; the trace does not say which")
		return
	}
	delete(m.faults, key)
	for _, at := range b.marks {
		m.marks[at].Until = i
	}
	text := m.marks[b.marks[0]].Text
	if len(b.marks) > 1 {
		text = "the last blow that came of: " + text
	}
	m.add(i, "heal", "Over: "+text)
}

// finish returns the marks of a trace of so many events.
func (m *marker) finish(events int) []mark {
	for _, b := range m.faults {
		for _, at := range b.marks {
			if b.lasts {
				m.marks[at].Until = events
			}
		}
	}
	return m.marks
}

// faultKey pairs a fault with its healing: by their numbers, or else by their words.
func faultKey(e *causal.Record, x extras) string {
	if x.ID != 0 || x.Blow != 0 {
		return fmt.Sprint(x.ID, x.Blow)
	}
	return e.Kind + " " + e.Text
}

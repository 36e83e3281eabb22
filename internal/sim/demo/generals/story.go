package generals

import (
	"cmp"
	"slices"
)

// The properties that a battle can violate.
const (
	Agreement = "agreement"
	Validity  = "validity"
)

// MaxTold bounds the messages in a Story.
const MaxTold = 40

// A Story is a battle that the traitors won.
type Story struct {
	// Seed is that of the run, if the search was not exhaustive.
	Seed     uint64 `json:"seed"`
	Property string `json:"property"`
	Traitors []int  `json:"traitors"`
	// Order is the commander's, which means nothing if that is a traitor.
	Order Order `json:"order"`
	// Messages are the first MaxTold, round by round.
	Messages  []Message  `json:"messages"`
	Lies      int        `json:"lies"`
	Decisions []Decision `json:"decisions"`
}

// A Message is an order that has come from the commander by way of Via, whose
// last general is its sender.
type Message struct {
	Via   []int `json:"via"`
	To    int   `json:"to"`
	Order Order `json:"order"`
	// Lie says that the sender was told otherwise.
	Lie bool `json:"lie"`
}

// A Decision is a loyal lieutenant's last count of votes, and what it does.
type Decision struct {
	General int   `json:"general"`
	Attack  int   `json:"attack"`
	Retreat int   `json:"retreat"`
	Order   Order `json:"order"`
}

// note puts m in its round: the algorithm is written depth first, but is run in rounds.
func (s *Story) note(m Message) {
	if m.Lie {
		s.Lies++
	}
	at, _ := slices.BinarySearchFunc(s.Messages, len(m.Via)+1, func(other Message, round int) int {
		return cmp.Compare(len(other.Via), round)
	})
	s.Messages = slices.Insert(s.Messages, at, m)
	s.Messages = s.Messages[:min(len(s.Messages), MaxTold)]
}

// tell fights a battle again, and records it.
func (p plot) tell(say strategy, seed uint64) *Story {
	s := &Story{Seed: seed, Traitors: slices.AppendSeq([]int{}, p.traitors.all()), Order: p.order}
	s.Property = p.fight(say, s)
	return s
}

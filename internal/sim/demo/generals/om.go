package generals

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/synod/synod/internal/base/lists"
)

// An Order is what the generals must agree on.
type Order bool

// Retreat is also the default, when there is no majority.
const (
	Retreat Order = false
	Attack  Order = true
)

func (o Order) String() string {
	if o == Attack {
		return "attack"
	}
	return "retreat"
}

// MarshalText gives the order's name.
func (o Order) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A set holds generals.
type set uint32

func only(general int) set         { return 1 << general }
func (s set) has(general int) bool { return s&only(general) != 0 }
func (s set) size() int            { return bits.OnesCount32(uint32(s)) }

func (s set) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for s != 0 && yield(bits.TrailingZeros32(uint32(s))) {
			s &= s - 1
		}
	}
}

// A strategy says what a traitor tells a loyal general, in place of the truth.
type strategy func(to int, truth Order) Order

// A battle is one run of the algorithm.
type battle struct {
	traitors set
	say      strategy
	story    *Story // nil unless the run is being recorded
	path     []int  // the commanders of the calls of om in progress
}

// om is OM(m). It returns the lieutenants that end up with the order to attack.
func (b *battle) om(m, commander int, order Order, lieutenants set) (attackers set) {
	b.path = append(b.path, commander)
	defer func() { b.path = b.path[:len(b.path)-1] }()

	// Step 1: the commander sends the order to every lieutenant.
	var told set
	for l := range lieutenants.all() {
		if b.send(commander, l, order) == Attack {
			told |= only(l)
		}
	}
	// Step 2: each passes on what it got, as the commander of OM(m-1).
	var room [MaxGenerals]set
	reports := append(room[:0], told)
	if m > 0 {
		for l := range lieutenants.all() {
			reports = append(reports, b.om(m-1, l, Order(told.has(l)), lieutenants&^only(l)))
		}
	}
	// Step 3: each takes the majority of what it got and what the others report.
	for l := range lieutenants.all() {
		if b.majority(l, reports) == Attack {
			attackers |= only(l)
		}
	}
	return attackers
}

func (b *battle) send(from, to int, truth Order) Order {
	said := truth
	if b.traitors.has(from) && !b.traitors.has(to) {
		said = b.say(to, truth)
	}
	if b.story != nil {
		b.story.note(Message{Via: slices.Clone(b.path), To: to, Order: said, Lie: said != truth})
	}
	return said
}

func (b *battle) majority(lieutenant int, reports []set) Order {
	attack := lists.Count(reports, func(r set) bool { return r.has(lieutenant) })
	// One of the reports is the lieutenant's own, which is not made to itself.
	retreat := max(len(reports)-1, 1) - attack
	decision := Order(attack > retreat)
	if b.story != nil && len(b.path) == 1 && !b.traitors.has(lieutenant) {
		b.story.Decisions = append(b.story.Decisions, Decision{lieutenant, attack, retreat, decision})
	}
	return decision
}

// A plot is how a battle begins.
type plot struct {
	generals int
	traitors set
	order    Order
}

// fight returns the property that the battle violates, if any.
func (p plot) fight(say strategy, story *Story) string {
	lieutenants := only(p.generals) - 1 - only(0)
	b := battle{traitors: p.traitors, say: say, story: story}
	loyal := lieutenants &^ p.traitors
	attackers := b.om(p.traitors.size(), 0, p.order, lieutenants) & loyal
	switch {
	case attackers != 0 && attackers != loyal:
		return Agreement
	case !p.traitors.has(0) && Order(attackers == loyal) != p.order:
		return Validity
	}
	return ""
}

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

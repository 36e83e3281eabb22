package cluster

import (
	"maps"
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/sim"
)

// A traitor runs the real code, and lies only in what it sends or proposes. What
// it decides and applies must therefore still be right, and is checked as any
// other member's is. Its votes are not.

// A Lie is one way to misbehave. Unless it says otherwise, it is told only to its
// victims.
type Lie string

// The lies.
const (
	// Equivocate orders, or votes for, another entry than the rest are told. It signs two
	// checkpoints for one slot.
	Equivocate Lie = "equivocate"
	// Shift adds one to the slot or the view of a vote, and signs that.
	Shift Lie = "shift"
	// Forge spoils signatures and certificates, and passes off other batches.
	Forge Lie = "forge"
	// Conceal leaves what was prepared out of a view change, or buries it under
	// a forged certificate of a later view. As primary, it begins a view so.
	Conceal Lie = "conceal"
	// Boast claims a later view, a longer log and a snapshot that nobody has.
	Boast Lie = "boast"
	// Withhold sends nothing but signs of life.
	Withhold Lie = "withhold"
	// Flood sends votes for slots far ahead, and many copies of the rest.
	Flood Lie = "flood"
	// Grumble complains about every view.
	Grumble Lie = "grumble"
	// Censor leaves the victims' requests out of its batches.
	Censor Lie = "censor"
	// Dawdle proposes as seldom as the timeouts allow. All are its victims.
	Dawdle Lie = "dawdle"
	// Inject alters a request in each of its batches. All are its victims.
	Inject Lie = "inject"
	// Leap stamps each entry with the longest step of log time, for all.
	Leap Lie = "leap"
	// Hasten proposes the latest cluster version, with nobody's consent. All are its victims.
	Hasten Lie = "hasten"
	// Poison alters the snapshots that it serves and the results that it relays, to anyone.
	Poison Lie = "poison"
	// Slander tells its victims that their history conflicts with its own.
	Slander Lie = "slander"
	// Overrun orders one more slot after a readmission, which ends an era. It passes on the
	// proof that this slot was committed, in an era that is void by then.
	Overrun Lie = "overrun"
	// Unseat applies for readmission in a victim's name. As primary, it orders that for all.
	Unseat Lie = "unseat"
	// Usurp orders entries though it is a backup, and begins a view with other view changes than its primary.
	Usurp Lie = "usurp"
	// Accuse says that honest voters have equivocated.
	Accuse Lie = "accuse"
	// Counterfeit claims decisions, checkpoints and view changes without the votes for them.
	Counterfeit Lie = "counterfeit"
	// Swap sends a pre-prepare with another batch than the one that it names.
	Swap Lie = "swap"
	// Rig puts a checkpoint that nobody has reached into a view change. As primary,
	// it begins a view on its own word.
	Rig Lie = "rig"
	// Repeat proposes old requests again. All are its victims.
	Repeat Lie = "repeat"
)

// A way is how a lie is told. It stays the same while the lie lasts: a forger is ignored for
// a while, so a way that is caught would hide one that is not.
type way int

const (
	plainly way = iota

	byOwnCredential   // alters only observers' requests, and signs them itself
	byMalformedBundle // adds one, well signed, at which a reader may stop checking

	byOthersPlace // and not from its own, with the other's name

	byOneVoteTwice
	byMadeUpVote
	byHearsay // a prepare for what the primary is said to have ordered

	byOtherClaim // prepares in place of commits
	byOtherEntry // than the one that the commits are for
	byTooFew
	byOthersNames
	byUnsignedComplaint
)

// ways has those of each lie that has more than one.
var ways = map[Lie][]way{
	Inject:      {plainly, byOwnCredential, byMalformedBundle},
	Unseat:      {plainly, byOthersPlace},
	Accuse:      {byOneVoteTwice, byMadeUpVote, byHearsay},
	Counterfeit: {byOtherClaim, byOtherEntry, byTooFew, byOthersNames, byUnsignedComplaint},
}

// Lies lists them all.
var Lies = []Lie{
	Equivocate, Shift, Forge, Conceal, Boast, Withhold, Flood, Grumble, Censor, Dawdle, Inject, Leap, Hasten, Poison, Slander,
	Overrun, Unseat, Usurp, Accuse, Counterfeit, Swap, Rig, Repeat,
}

type lie struct {
	kind    Lie
	way     way
	victims []engine.NameHash
}

// A liar has the lies that one member is telling.
type liar struct{ lies []*lie }

// Lie makes the member a traitor, who tells a lie until stop is called.
func (m *Member) Lie(kind Lie, victims []*Member) (stop func()) {
	m.betray()
	l := &lie{kind: kind}
	for _, v := range victims {
		if v != m || kind == Censor {
			l.victims = append(l.victims, engine.HashName(v.Name))
		}
	}
	if ways := ways[kind]; ways != nil {
		l.way = sim.Pick(m.cluster.Rand, ways)
	}
	m.liar.lies = append(m.liar.lies, l)
	return func() { m.liar.lies = slices.DeleteFunc(m.liar.lies, func(other *lie) bool { return other == l }) }
}

func (m *Member) betray() { m.Traitor, m.cluster.betrayed, m.Alter = true, true, m.liar.alter }

// Twin makes the member a traitor by starting a second one, under its key and on a
// copy of its disk. Each is honest, and together they contradict each other
// (Bano and others, "Twins: BFT Systems Made Robust"). The twin is not among the
// cluster's Members, and takes no calls.
func (m *Member) Twin() *Member {
	m.betray()
	twin := &Member{
		Name: m.Name, Node: m.Fork(), Join: m.Join, Traitor: true, Damaged: m.Damaged, Incarnation: m.Incarnation,
		cluster: m.cluster, journalled: maps.Clone(m.journalled), twin: true,
	}
	twin.Start()
	m.willing = m.willing || twin.willing // its consent bears the member's signature
	return twin
}

func (r *liar) tells(kind Lie) bool {
	return slices.ContainsFunc(r.lies, func(l *lie) bool { return l.kind == kind })
}

func (r *liar) tellsBy(kind Lie, how way) bool {
	return slices.ContainsFunc(r.lies, func(l *lie) bool { return l.kind == kind && l.way == how })
}

func (r *liar) victimsOf(kind Lie) (victims []engine.NameHash) {
	for _, l := range r.lies {
		if l.kind == kind {
			victims = append(victims, l.victims...)
		}
	}
	return victims
}

func (r *liar) liesTo(victim engine.NodeID, kind Lie) bool {
	return slices.ContainsFunc(r.lies, func(l *lie) bool { return l.kind == kind && slices.Contains(l.victims, victim.NameHash()) })
}

// An engine can send only batches that are in its journal. So a liar encloses those that it has
// made up in a packet's head, after a byte that begins no message, and alter unpacks them.
const enclosed = 0

// enclose returns such a head, which holds the end of the frame as it is to be sent.
func enclose(head []byte, batches [][]byte) []byte {
	sizeOf := func(b, batch []byte) []byte { return wire.AppendCount(b, len(batch)) }
	return append(wire.AppendList(wire.AppendBytes([]byte{enclosed}, head), batches, sizeOf), slices.Concat(batches...)...)
}

// alter tells the lies that are not the engine's. A chunk ends with its data, and a
// history check with its verdict.
func (r *liar) alter(frame []byte) []byte {
	switch info := replica.Peek(frame); {
	case len(info.EngineHead) > 0 && info.EngineHead[0] == enclosed:
		end := wire.AppendCount(wire.AppendBytes(nil, info.EngineHead), 0)
		frame = slices.Concat(frame[:len(frame)-len(end)], info.EngineHead[1:])
	case info.Kind == "relay" && r.tells(Poison):
		relay := apply.ReadRelay(wire.NewReader(info.Fields))
		for i, result := range relay.Results {
			relay.Results[i] = apply.Result{Data: append(result.Data, 1)}
		}
		frame = relay.AppendTo(slices.Clone(frame[:len(frame)-len(info.Fields)]))
	case info.Kind == "chunk" && r.tells(Poison):
		frame = slices.Clone(frame)
		frame[len(frame)-1]++
	case info.Kind == "history-check" && r.liesTo(info.To, Slander):
		frame = slices.Clone(frame)
		frame[len(frame)-1] = 1
	}
	return frame
}

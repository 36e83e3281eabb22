package lineage

import (
	"cmp"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// maxPeers leaves room for every member twice over, and as many nodes again that are none.
const maxPeers = 4 * engine.MaxMembers

// A Peer is what a member has found out about another node's history.
type Peer struct {
	ID   engine.NodeID
	Name string
	// Conflicts says that the last comparison failed, and Withdrawn that the peer has gone
	// into quarantine for that.
	Conflicts, Withdrawn bool
	// AskAt is when it may next be asked out of turn.
	AskAt process.Time

	agreed  bool // in a comparison that this member asked for, with no silence since
	heardAt process.Time
}

// Peers keeps the outcome of the last comparison with each node. An agreement lapses
// after a silence, in which either side may have gone on with other voters.
type Peers struct {
	// Lapse is the length of that silence.
	Lapse time.Duration

	all []*Peer
}

// Find returns the record of a node, and makes one if need be. It then forgets the
// longest silent if there are too many, which costs that node one more comparison.
func (ps *Peers) Find(id engine.NodeID) *Peer {
	for _, p := range ps.all {
		if p.ID == id {
			return p
		}
	}
	if len(ps.all) == maxPeers {
		oldest := slices.MinFunc(ps.all, func(a, b *Peer) int { return cmp.Compare(a.heardAt, b.heardAt) })
		ps.all = slices.DeleteFunc(ps.all, func(p *Peer) bool { return p == oldest })
	}
	p := &Peer{ID: id}
	ps.all = append(ps.all, p)
	return p
}

// All returns the record of every node.
func (ps *Peers) All() []*Peer { return ps.all }

// InContact reports whether a node has been heard from lately.
func (ps *Peers) InContact(now process.Time, p *Peer) bool { return now.Sub(p.heardAt) < ps.Lapse }

// Agrees reports whether a node's history is known to fit this member's.
func (ps *Peers) Agrees(now process.Time, p *Peer) bool { return p.agreed && ps.InContact(now, p) }

// Hear notes a frame from a node. That keeps an agreement alive, and revives none.
func (ps *Peers) Hear(now process.Time, p *Peer) { p.agreed, p.heardAt = ps.Agrees(now, p), now }

// Settle records the outcome of a comparison.
func (p *Peer) Settle(conflicts, withdrawn bool) {
	p.Conflicts, p.Withdrawn = conflicts || withdrawn, withdrawn
	p.agreed = !p.Conflicts
}

package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Doubter is a machine whose commands compare the members' states.
type Doubter interface {
	// DoubtsMember says why the state on this member, whose id is given, cannot be
	// trusted. While the reason stays the same, so must the error.
	DoubtsMember(id uint64) error
}

// A Recaller is a Doubter whose snapshots lack the grounds of its doubts.
type Recaller interface {
	// GroundsAgainst returns a word that is fit for a file's name, or "" if there is nothing to keep.
	GroundsAgainst(id uint64) string
	// RecallGrounds is given that word again after each change of state, and after a restart,
	// when the state may be an earlier one. The machine judges whether it still holds.
	RecallGrounds(id uint64, grounds string)
}

// errDoubtedEarlier stands in for the machine's doubt from a boot until the machine can be asked.
var errDoubtedEarlier = errors.New("its state was in doubt when it last ran")

// An Inquiry asks a machine about one member, and keeps the grounds of a doubt in the
// member's directory, so that neither a restart nor a snapshot is an acquittal.
type Inquiry struct {
	doubter  Doubter
	recaller Recaller
	self     datadir.Identity
	saved    []string
}

// NewInquiry begins from the grounds that the directory holds. The doubter may be nil. It is
// asked nothing where voters may lie, since a liar could accuse every member.
func NewInquiry(doubter Doubter, self datadir.Identity, saved []string) *Inquiry {
	if len(self.Bootstrap.Keys) > 0 {
		doubter = nil
	}
	recaller, _ := doubter.(Recaller)
	return &Inquiry{doubter: doubter, recaller: recaller, self: self, saved: saved}
}

// Doubt returns the machine's doubt of the member, which need not be listed.
func (q *Inquiry) Doubt(members engine.Membership) error {
	if q.doubter == nil {
		return nil
	}
	id := q.id(members)
	if q.recaller != nil {
		for _, grounds := range q.saved {
			q.recaller.RecallGrounds(id, grounds)
		}
	}
	return q.doubter.DoubtsMember(id)
}

func (q *Inquiry) id(members engine.Membership) uint64 {
	member, _ := members.Named(q.self.Name)
	return datadir.MemberID(q.self.Cluster, cmp.Or(member.Alias, q.self.Name))
}

// save follows Doubt in the job that changed the state. So the grounds are
// durable before any snapshot of that state is begun.
func (q *Inquiry) save(disk process.Disk, members engine.Membership) error {
	if q.recaller == nil {
		return nil
	}
	var present []string
	grounds := q.recaller.GroundsAgainst(q.id(members))
	if grounds != "" {
		present = []string{grounds}
	}
	if slices.Equal(present, q.saved) {
		return nil
	}
	if err := datadir.SaveGrounds(disk, q.self.ID, grounds); err != nil {
		return fmt.Errorf("recording whether this member's state is in doubt: %w", err)
	}
	q.saved = present
	return nil
}

package byzantine

import (
	"bytes"
	"errors"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// ErrOtherKey refuses a peer that has a voter's name without its key.
var ErrOtherKey = errors.New("its key is not the one that was pinned for its name at bootstrap")

// Endorsements is what a blank member has heard from each voter, in the order of their names.
// It adopts a bootstrap record once f+1 voters have, so that one of them is honest. The first
// honest voters have nobody to follow, and check it themselves.
type Endorsements []endorsement

type endorsement struct {
	name    string
	key     []byte
	adopted []byte // its bootstrap record, encoded, if it has one
}

// NewEndorsements takes the voters' names, sorted.
func NewEndorsements(voters []string) Endorsements {
	all := make(Endorsements, len(voters))
	for i, name := range voters {
		all[i].name = name
	}
	return all
}

func (all Endorsements) index(name string) int {
	return slices.IndexFunc(all, func(e endorsement) bool { return e.name == name })
}

// IsVoter reports whether a node's word counts.
func (all Endorsements) IsVoter(name string) bool { return all.index(name) >= 0 }

// NoteKey notes the key that a blank voter has shown.
func (all Endorsements) NoteKey(name string, key []byte) {
	if i := all.index(name); i >= 0 {
		all[i].key = key
	}
}

// Keys returns those that were noted, for a bootstrap record.
func (all Endorsements) Keys() (keys [][]byte) {
	return lists.Map(all, func(e endorsement) []byte { return e.key })
}

// Fits reports whether a record has exactly these voters, and a key for each.
func (all Endorsements) Fits(b datadir.Bootstrap) bool {
	sameName := func(m engine.Member, e endorsement) bool { return m.Name == e.name }
	return slices.EqualFunc(b.Founders, all, sameName) && len(b.Keys) == len(b.Founders)
}

// Endorse notes that a voter has adopted a record that fits, and reports whether f+1 have.
func (all Endorsements) Endorse(voter string, b datadir.Bootstrap) bool {
	encoded := b.AppendTo(nil)
	all[all.index(voter)].adopted = encoded
	return lists.Count(all, func(e endorsement) bool { return bytes.Equal(e.adopted, encoded) }) > engine.Tolerated(len(all))
}

// Explains reports whether the founder with this draft could have written b itself: each of
// the others has either adopted it, or is blank and is as it says. It fills the draft in.
func (all Endorsements) Explains(draft, b datadir.Bootstrap) bool {
	encoded := b.AppendTo(nil)
	for i, e := range all {
		if bytes.Equal(e.adopted, encoded) {
			draft.Founders[i].ID, draft.Keys[i] = b.Founders[i].ID, b.Keys[i]
		} else if draft.Founders[i].ID == 0 {
			return false
		}
	}
	return bytes.Equal(draft.AppendTo(nil), encoded)
}

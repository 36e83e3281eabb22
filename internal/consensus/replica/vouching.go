package replica

import (
	"bytes"
	"slices"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// A vouch is what a wary member that is blank has heard from one voter.
type vouch struct {
	key     []byte
	charter []byte // the one that it has adopted, if any
}

// voterNames returns the voters as the operator listed them, in order.
func (r *Replica) voterNames() []string {
	var names []string
	for _, m := range r.listedFounders() {
		if !r.cfg.Observer || m.Name != r.cfg.Self.Name {
			names = append(names, m.Name)
		}
	}
	return names
}

// vouchOf returns nil unless the name is a voter's.
func (r *Replica) vouchOf(name string) *vouch {
	names, f := r.voterNames(), &r.founding
	if f.vouches == nil {
		f.vouches = make([]vouch, len(names))
	}
	if i := slices.Index(names, name); i >= 0 {
		return &f.vouches[i]
	}
	return nil
}

// weighCharter adopts a charter once f+1 voters have, so that one of them is
// honest. The first honest voters have nobody to follow, and check it themselves.
func (r *Replica) weighCharter(c datadir.Bootstrap, e envelope) error {
	sender := r.vouchOf(e.name)
	if sender == nil {
		return nil
	}
	sameName := func(m engine.Member, name string) bool { return m.Name == name }
	if !slices.EqualFunc(c.Founders, r.voterNames(), sameName) || len(c.Keys) != len(c.Founders) {
		return errOtherFounders
	}
	if _, key, _ := c.VoterTagged(e.from.Tag()); !bytes.Equal(key, e.key) {
		return errOtherKey
	}
	sender.charter = c.AppendTo(nil)
	vouchers := 0
	for _, v := range r.founding.vouches {
		if bytes.Equal(v.charter, sender.charter) {
			vouchers++
		}
	}
	if vouchers > engine.Tolerated(len(c.Founders)) || r.wouldFound(c, sender.charter) {
		r.adopt(c, c.Membership())
	}
	return nil
}

// wouldFound reports whether this founder could have written the charter itself:
// each of the others has either adopted it, or is blank and is as it says.
func (r *Replica) wouldFound(c datadir.Bootstrap, encoded []byte) bool {
	f := &r.founding
	if f.key == 0 {
		return false
	}
	own := r.draftCharter()
	if f.seed != nil {
		own.Seed = c.Seed // vetCharter has checked it, and its date
	}
	for i, v := range f.vouches {
		if bytes.Equal(v.charter, encoded) {
			own.Founders[i].ID, own.Keys[i] = c.Founders[i].ID, c.Keys[i]
		} else if own.Founders[i].ID == 0 {
			return false
		}
	}
	return bytes.Equal(own.AppendTo(nil), encoded)
}

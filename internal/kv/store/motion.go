package store

import (
	"cmp"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/machine"
)

// A member compacts and sets the quota in no user's name. So under PBFT, while authentication
// is on, one compromised voter could throw away the history, or stop all writes. Its command
// is therefore only a motion, and is carried once so many voters agree that one is honest.

// maxMovers is more than there can be voters.
const maxMovers = 256

// A motion is the last revision, or quota, that one voter has asked for.
type motion struct {
	voter uint64
	value int64
}

// motions are in the order of their voters. They are replaced, and never changed.
type motions []motion

func (m motions) with(latest motion) motions {
	others := lists.Filter(m, func(old motion) bool { return old.voter != latest.voter })
	return slices.SortedFunc(slices.Values(append(others, latest)), func(a, b motion) int { return cmp.Compare(a.voter, b.voter) })
}

// An agenda is the motions that have not been overtaken.
type agenda struct{ compactions, quotas motions }

// move records a motion. It returns what has been carried, or nil. Any other request stays as it is.
func (v *View) move(req Request, by machine.Origin) Request {
	own, isOwn := req.(*Own)
	if !isOwn || by.Quorum <= 1 || !v.auth.Enabled() {
		return Unwrap(req)
	}
	a := &v.agenda
	switch req := own.Request.(type) {
	case *Compact:
		// Whoever would give up the revisions before one would give up fewer too.
		a.compactions = a.compactions.with(motion{by.Node, req.Revision})
		revisions := slices.Sorted(slices.Values(lists.Map(a.compactions, func(m motion) int64 { return m.value })))
		if i := len(revisions) - by.Quorum; i >= 0 && revisions[i] > v.Compacted() {
			return &Compact{Revision: revisions[i]}
		}
	case *SetQuota:
		a.quotas = a.quotas.with(motion{by.Node, req.Bytes})
		if lists.Count(a.quotas, func(m motion) bool { return m.value == req.Bytes }) >= by.Quorum {
			a.quotas = nil
			return req
		}
	}
	return nil
}

func (a agenda) appendTo(b []byte) []byte {
	for _, list := range []motions{a.compactions, a.quotas} {
		b = wire.AppendList(b, list, func(b []byte, m motion) []byte { return wire.AppendInt(wire.AppendWord(b, m.voter), m.value) })
	}
	return b
}

func readAgenda(r *wire.Reader) agenda {
	read := func() motion { return motion{r.Word(), r.Int()} }
	return agenda{wire.ReadList(r, maxMovers, read), wire.ReadList(r, maxMovers, read)}
}

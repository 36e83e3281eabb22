package apply

import (
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// A Raise takes the cluster to the next version. It is a batch by itself, so that a
// member can tell one by its first byte, before it writes it to the journal:
//
//	4 version count signature(64)...
//
// Every release keeps the first two fields as they are.
type Raise struct {
	To version.Number
	// Consents has a signature by each founder in turn, where voters may lie.
	Consents []engine.Signature
}

// Encode returns u as a batch.
func (u Raise) Encode() []byte {
	return wire.AppendList(wire.AppendUint([]byte{kindRaise}, u.To), u.Consents, func(b []byte, s engine.Signature) []byte { return append(b, s[:]...) })
}

// ReadRaise decodes a batch, if it is a Raise.
func ReadRaise(batch []byte) (u Raise, ok bool) {
	if len(batch) == 0 || batch[0] != kindRaise {
		return Raise{}, false
	}
	in := wire.NewReader(batch[1:])
	if u.To = version.Number(in.Uint()); u.To > version.Latest {
		return u, true
	}
	u.Consents = make([]engine.Signature, in.CountUpTo(engine.MaxMembers))
	for i := range u.Consents {
		copy(u.Consents[i][:], in.Take(len(u.Consents[i])))
	}
	return u, in.Finish() == nil
}

// raise applies a batch if it is a Raise, and reports whether it was. A repeat does
// nothing. One that goes beyond this release stops the state where it is.
func (s *State) raise(batch []byte) bool {
	u, ok := ReadRaise(batch)
	switch {
	case !ok || u.To <= s.version:
	case u.To > version.Latest:
		s.stopped = version.TooNew("the log", u.To, version.Latest)
	default:
		s.useVersion(u.To)
	}
	return ok
}

func (s *State) useVersion(v version.Number) {
	s.version = v
	if m, ok := s.machine.(machine.Versioned); ok {
		m.UseVersion(v)
	}
}

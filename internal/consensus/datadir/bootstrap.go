package datadir

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// MaxWriters bounds the names that may be given as a cluster's only writers.
const MaxWriters = engine.MaxMembers

const maxKeyLength = 64

// Bootstrap is the record that a cluster begins with. It lists the founders' incarnations,
// so no two clusters have the same one, and its hash is the cluster's id.
//
//	token seed founders count key... count writer... snapshotBytes
type Bootstrap struct {
	Token    uint64 // a hash of Config.Token
	Seed     string // the digest of the state that the founders began with, if any
	Founders []engine.Member

	// The rest is set only by Byzantine founders. Keys has one for each of them.
	Keys    [][]byte
	Writers []string // sorted; with none, every node may write
	// SnapshotBytes stands in for Limits.SnapshotBytes, so that all take their
	// snapshots at the same slots.
	SnapshotBytes int64
}

// AppendTo appends the record's encoding to b.
func (c Bootstrap) AppendTo(b []byte) []byte {
	b = wire.AppendBytes(wire.AppendWord(b, c.Token), c.Seed)
	b = wire.AppendList(engine.AppendMembers(b, c.Founders), c.Keys, wire.AppendBytes)
	return wire.AppendInt(wire.AppendList(b, c.Writers, wire.AppendBytes), c.SnapshotBytes)
}

// ReadBootstrap undoes AppendTo.
func ReadBootstrap(in *wire.Reader) Bootstrap {
	c := Bootstrap{Token: in.Word(), Seed: in.TextUpTo(sha256.Size), Founders: engine.ReadMembers(in)}
	c.Keys = wire.ReadList(in, len(c.Founders), func() []byte { return []byte(in.TextUpTo(maxKeyLength)) })
	c.Writers = wire.ReadList(in, MaxWriters, func() string { return in.TextUpTo(engine.MaxNameLength) })
	if c.SnapshotBytes = in.Int(); len(c.Keys) != 0 && len(c.Keys) != len(c.Founders) {
		in.Fail()
	}
	return c
}

// ClusterID returns zero if there are no founders.
func (c Bootstrap) ClusterID() uint64 {
	if len(c.Founders) == 0 {
		return 0
	}
	return Hash(c.AppendTo(nil))
}

// Membership returns the cluster's first.
func (c Bootstrap) Membership() engine.Membership { return engine.Membership{Voters: c.Founders} }

// PinnedVoter returns the name and the pinned key that go with a name's hash.
func (c Bootstrap) PinnedVoter(hash engine.NameHash) (name string, key []byte, ok bool) {
	for i, key := range c.Keys {
		if c.Founders[i].ID.NameHash() == hash {
			return c.Founders[i].Name, key, true
		}
	}
	return "", nil, false
}

// MayWrite reports whether the named node may propose.
func (c Bootstrap) MayWrite(name string) bool {
	return len(c.Writers) == 0 || slices.Contains(c.Writers, name)
}

// DescribeWriters names the writers for an operator.
func (c Bootstrap) DescribeWriters() string {
	if len(c.Writers) == 0 {
		return "every node"
	}
	return fmt.Sprintf("%q", c.Writers)
}

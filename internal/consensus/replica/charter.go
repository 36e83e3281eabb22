package replica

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

// A charter is the founding record. It lists the founders' incarnations, so no
// two foundings give the same one, and its hash is the cluster's id.
//
//	token seed founders count key... count writer... snapshotBytes
type charter struct {
	token    uint64 // a hash of Config.Token
	seed     string // the digest of the state that the founders began with, if any
	founders []engine.Member

	// The rest is set only by wary founders. keys has one for each of them.
	keys    [][]byte
	writers []string // sorted; with none, every node may write
	// snapshotBytes stands in for Limits.SnapshotBytes, so that all take their
	// snapshots at the same slots.
	snapshotBytes int64
}

func (c charter) appendTo(b []byte) []byte {
	b = wire.AppendBytes(wire.AppendWord(b, c.token), c.seed)
	b = wire.AppendCount(engine.AppendMembers(b, c.founders), len(c.keys))
	for _, key := range c.keys {
		b = wire.AppendBytes(b, key)
	}
	b = wire.AppendCount(b, len(c.writers))
	for _, name := range c.writers {
		b = wire.AppendBytes(b, name)
	}
	return wire.AppendInt(b, c.snapshotBytes)
}

func readCharter(in *wire.Reader) charter {
	c := charter{token: in.Word(), seed: readText(in, sha256.Size), founders: engine.ReadMembers(in)}
	for range in.CountUpTo(len(c.founders)) {
		c.keys = append(c.keys, []byte(readText(in, maxKeyLength)))
	}
	for range in.CountUpTo(MaxWriters) {
		c.writers = append(c.writers, readText(in, engine.MaxNameLength))
	}
	if c.snapshotBytes = in.Int(); len(c.keys) != 0 && len(c.keys) != len(c.founders) {
		in.Fail()
	}
	return c
}

func readText(in *wire.Reader, most int) string {
	text := in.Text()
	if len(text) > most {
		in.Fail()
	}
	return text
}

func (c charter) clusterID() uint64 {
	if len(c.founders) == 0 {
		return 0
	}
	return hashOf(c.appendTo(nil))
}

func (c charter) membership() engine.Membership { return engine.Membership{Voters: c.founders} }

// voterTagged returns the name and the pinned key that go with a tag.
func (c charter) voterTagged(tag engine.Tag) (name string, key []byte, ok bool) {
	for i, key := range c.keys {
		if c.founders[i].ID.Tag() == tag {
			return c.founders[i].Name, key, true
		}
	}
	return "", nil, false
}

func (c charter) mayWrite(name string) bool {
	return len(c.writers) == 0 || slices.Contains(c.writers, name)
}

func (c charter) describeWriters() string {
	if len(c.writers) == 0 {
		return "every node"
	}
	return fmt.Sprintf("%q", c.writers)
}

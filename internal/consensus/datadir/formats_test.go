package datadir

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

var (
	fixedMembership = engine.Membership{
		Since: 3, Voters: []engine.Member{{ID: 0x0102030405060708, Name: "a", Addr: "a:1"}},
		Outgoing: []engine.Member{{ID: 2, Name: "b", Addr: "b:2"}},
		Learners: []engine.Member{{ID: 4, Name: "c", Addr: "c:3", Alias: "d", AutoPromote: true}},
	}
	fixedBootstrap = Bootstrap{
		Token: 5, Seed: "seed", Founders: fixedMembership.Voters, Keys: [][]byte{[]byte("key")}, Writers: []string{"a", "w"}, SnapshotBytes: 1 << 20,
	}
	fixedIdentity = Identity{Name: "a", Engine: "raft", ID: 0x0102030405060708, MustJoin: true, Bootstrap: fixedBootstrap, Known: fixedMembership}
)

func savedIdentity(t *testing.T, i Identity) golden.Set {
	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	testkit.Must(t, i.Save(disk))
	return golden.Set{IdentityName: disk.Contents(IdentityName)}
}

func TestTheIdentityMatchesItsSamples(t *testing.T) {
	golden.Check(t, "identity", 1, savedIdentity(t, fixedIdentity))
	raised := fixedIdentity
	raised.Version, raised.Cluster = version.V2, 6
	golden.Check(t, "identity", identityVersion, savedIdentity(t, raised))
}

func TestFileNamesMatchTheirSamples(t *testing.T) {
	golden.Check(t, "file-names", 1, golden.Set{
		"snapshot": []byte(SnapshotName(0xabc, 300)), "archive": []byte(ArchiveName(0xabc)), "seed": []byte(seedName),
	})
}

func TestTheSeedMatchesItsSamples(t *testing.T) {
	s := Seed{Time: time.Second, Name: "a", Engine: "raft", Token: "token", Peers: []Peer{{Name: "b", Addr: "b:2"}}}
	golden.Check(t, "seed", 1, golden.Set{"meta": s.encode()})

	s.Requests, s.Restored = []byte("requests"), time.Unix(1_800_000_000, 0)
	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	testkit.Must(t, WriteSeed(disk, s, strings.NewReader("state")))
	golden.Check(t, "seed", seedVersion, golden.Set{seedName: disk.Contents(seedName)})
}

package backup

import (
	"bytes"
	"path"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
)

// A set of samples holds the same store in every kind of file:
//
//	ENGINE/MEMBER/   a stopped member's identity, snapshot and journal
//	seed/            a directory that was restored, and has not been started
//	backup           a backup
//	contents.txt     what describeStore must find in each
func makeSamples(t *testing.T) fstest.MapFS {
	files := fstest.MapFS{}
	var view *store.View
	for _, kind := range engines.All {
		c := newSampleCluster(t, kind, 1)
		c.live()
		for _, m := range c.members {
			m.Submit(replica.Stop{})
			c.await("it has stopped", func() bool { return !m.Running() })
			m.copyTo(files, path.Join(kind.Name, m.Name))
		}
		view = c.members[0].store.View()
	}
	c := newSampleCluster(t, engines.All[0], 1)
	must(t, datadir.WriteSeed(c.members[0].Disk, datadir.Seed{Time: view.LogTime(), Engine: c.kind.Name, Token: "sample", Peers: c.peers}, view))
	c.members[0].copyTo(files, "seed")

	var backup bytes.Buffer
	must(t, Of(view, sampleOrigin).Write(&backup))
	files["backup"] = &fstest.MapFile{Data: backup.Bytes()}
	files["contents.txt"] = &fstest.MapFile{Data: []byte(describeStore(t, view))}
	return files
}

var sampleOrigin = Origin{Cluster: 0x5a3b1e, Taken: time.Unix(1_800_000_000, 0).UTC()}

func (m *sampleMember) copyTo(files fstest.MapFS, dir string) {
	for _, name := range m.Disk.Names() {
		files[path.Join(dir, name)] = &fstest.MapFile{Data: m.Disk.Contents(name)}
	}
}

// sampleRequests are made under these ids, one on each side of the snapshot.
var (
	sampleIDs     = []string{"before the snapshot", "after the snapshot"}
	sampleRequest = &store.Put{Key: []byte("once"), Value: []byte("for each id")}
)

// live puts every kind of command into the snapshot and again into the journal,
// along with a change of leader and, where the engine has them, of members.
func (c *sampleCluster) live() {
	c.start()
	c.useEveryCommand(0)
	for slices.ContainsFunc(c.members, func(m *sampleMember) bool { return m.status.SnapshotSlot == 0 }) {
		c.apply(c.members[0], "", &store.Range{Span: store.Span{Key: make([]byte, 4<<10)}}) // only to fill the log
		c.world.Run(100 * time.Millisecond)
	}
	snapshot := c.members[0].status.SnapshotSlot

	leader := slices.IndexFunc(c.members, func(m *sampleMember) bool { return m.status.Leader.Name == m.Name })
	c.members[leader].Kill()
	c.apply(c.members[(leader+1)%len(c.members)], "", &store.Tick{})
	c.start()
	if !c.kind.FixedVoters {
		c.call(c.members[0], &replica.Reconfiguration{Change: replica.Change{Learners: []replica.Peer{{Name: "learner", Addr: "n9"}}}})
	}
	c.useEveryCommand(1)
	if c.world.Run(100 * time.Millisecond); c.members[0].status.SnapshotSlot != snapshot {
		c.t.Fatal("a second snapshot has covered the commands that were meant for the journal")
	}
}

func (c *sampleCluster) useEveryCommand(round int64) {
	m, lease := c.members[round], 10*round+1
	key := func(name string) []byte { return append([]byte(name), '0'+byte(round)) }
	first := c.apply(m, sampleIDs[round], sampleRequest).Revision
	for _, req := range []store.Request{
		&store.Grant{ID: lease, TTL: 3600},
		&store.Grant{ID: lease + 1, TTL: 60},
		&store.Put{Key: key("leased"), Value: []byte("v"), Lease: lease},
		&store.Put{Key: key("revoked"), Lease: lease + 1},
		&store.Put{Key: key("leased"), Value: []byte("\x00\xff"), IgnoreLease: true, PrevKV: true},
		&store.Renew{IDs: []int64{lease}},
		&store.Revoke{ID: lease + 1},
		&store.Txn{
			If:   []store.Compare{{Span: store.Span{Key: key("leased")}, Field: store.FieldVersion, Relation: store.Equal, Number: 2}},
			Then: []store.Op{&store.Put{Key: key("deleted")}, &store.Put{Key: key("kept")}, &store.Range{Span: store.Span{Key: key("leased")}}},
			Else: []store.Op{&store.Put{Key: key("never")}},
		},
		&store.Delete{Span: store.Span{Key: key("deleted")}},
		&store.Compact{Revision: 3 + first/4},
		&store.SetQuota{Bytes: 1<<20 + round},
		&store.SetAlarm{Alarm: store.Alarm{Kind: 9, Member: uint64(round)}, Raised: true},
		&store.StartCheck{Time: round, Members: []store.Participant{{ID: 1, Voter: true}, {ID: 2}}},
	} {
		c.apply(m, "", req)
	}
	c.apply(m, "", &store.Report{Slot: m.store.Peek().CorruptionCheck().Began.Slot, Member: 1, Digest: store.Digest{1}})
}

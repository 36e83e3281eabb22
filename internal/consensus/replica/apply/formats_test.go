package apply

import (
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/testing/golden"
)

// contentOf returns the snapshot of a state that has a session, a request id and an archive.
func contentOf(t *testing.T, first []byte) golden.Set {
	s := opened()
	s.next(time.Second, first)
	s.next(2*time.Second, slices.Concat(bundle(1, 1, "", "x"), bundle(2, 1, "id", "y")))
	s.position.EngineState[0] = 9
	set := golden.Set{}
	set["meta"], set["body"] = snapshotOf(t, s)
	s.archive.Append([]byte("archived"))
	set["meta with an archive"] = s.Freeze().EncodeMeta()
	return set
}

func TestSnapshotsMatchTheirSamples(t *testing.T) {
	golden.Check(t, "snapshot-content", 1, contentOf(t, nil))
	golden.Check(t, "snapshot-content", snapshotVersion, contentOf(t, Raise{To: version.V2}.Encode()))
}

func TestBatchesMatchTheirSamples(t *testing.T) {
	golden.Check(t, "batches", 1, golden.Set{
		"opening": OpenSession{Origin: 1, Nonce: 2, Replaces: 300, ClientAddrs: []string{"a:80", "b:80"}}.Encode(),
		"bundle":  Bundle{Origin: 1, Session: 300, Seq: 5, Floor: 4, Commands: []Command{{ID: "id", Data: []byte("x")}, {}}}.Encode(),
		"signed":  Signed{Signature: engine.Signature{1}, Credential: []byte("credential"), Item: []byte("item")}.Encode(),
	})
	golden.Check(t, "batches", 2, golden.Set{"raise": Raise{To: version.V2, Consents: []engine.Signature{{1}, {2}}}.Encode()})
}

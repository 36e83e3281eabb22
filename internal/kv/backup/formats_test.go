package backup

import (
	"bytes"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/golden"
)

func TestABackupMatchesItsSamples(t *testing.T) {
	s := store.New()
	s.Apply(machine.Command{Data: store.Encode(&store.Put{Key: []byte("key"), Value: []byte("value")}), Slot: 1})
	set := golden.Set{}
	for name, unconfirmed := range map[string]bool{"confirmed": false, "unconfirmed": true} {
		var b bytes.Buffer
		must(t, Of(s.View(), Origin{Cluster: 0x5a3b1e, Taken: time.Unix(1_800_000_000, 0), Unconfirmed: unconfirmed}).Write(&b))
		set[name] = b.Bytes()
	}
	golden.Check(t, "backup", plainVersion, set)
	s.UseAuth(auth.RootAlone(auth.Secret{Hash: []byte("hash")}))
	golden.Check(t, "backup", formatVersion, golden.Set{"users": backupOf(t, s, Origin{Cluster: 0x5a3b1e, Taken: time.Unix(1_800_000_000, 0)})})
}

package replica

import (
	"testing"

	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
)

func TestAPeersWordRenewsOnlyTheNewestSnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		keyring          byzantine.Keyring
		newest, reported engine.Slot
		taking, want     bool
	}{
		"the newest":               {newest: 5, reported: 5, want: true},
		"an older one":             {newest: 5, reported: 4},
		"there is none":            {},
		"the next is on its way":   {newest: 5, reported: 5, taking: true},
		"from a peer that may lie": {newest: 5, reported: 5, keyring: testKeyring{}},
	} {
		r, _ := idleMember(c.keyring)
		r.snapshots.files.Newest.Slot, r.snapshots.taking = c.newest, c.taking
		if r.snapshots.fileDamaged(c.reported); r.snapshots.rotten != c.want {
			t.Errorf("%s: another is due: %v, want %v", name, r.snapshots.rotten, c.want)
		}
	}
}

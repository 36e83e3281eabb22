package datadir

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestTidyRemovesOnlyWhatTheMemberWroteAndNoLongerNeeds(t *testing.T) {
	const self, other = 0xabc, 0xdef
	c := Contents{Snapshot: SnapshotName(self, 9)}
	kept := []string{c.Snapshot, SnapshotName(other, 3), ArchiveName(self), IdentityName, "snapshot-abc-copy"} // the last is an operator's
	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	for _, name := range append([]string{SnapshotName(self, 3), ScratchName(self, "fetched"), seedName}, kept...) {
		testkit.Must(t, WithFile(disk.Create, name, process.File.Sync))
	}
	testkit.Must(t, c.Tidy(disk, self))
	slices.Sort(kept)
	testkit.Same(t, "the files", disk.Names(), kept)
}

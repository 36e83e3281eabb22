package datadir

import (
	"math/rand/v2"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAFirstStateIsWrittenOnlyByItsFoundersAndCanBeDropped(t *testing.T) {
	first, self := FirstState("state"), fixedMembership.Voters[0].ID
	record := Bootstrap{Founders: fixedMembership.Voters, Seed: first.Digest()}
	testkit.Same(t, "who writes it", []bool{
		first.Founds(record, self), first.Founds(record, ^self), FirstState("other").Founds(record, self),
		FirstState(nil).Founds(Bootstrap{Founders: record.Founders}, self),
	}, []bool{true, false, false, false})

	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	testkit.Must(t, first.WriteSnapshot(disk, self, record), DropFirstSnapshot(disk, ^self))
	testkit.Same(t, "the files", len(disk.Names()), 1)
	testkit.Must(t, DropFirstSnapshot(disk, self))
	testkit.Same(t, "the files that are left", len(disk.Names()), 0)
}

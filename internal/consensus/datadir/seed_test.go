package datadir

import (
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/snapshot"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestASeedOfALaterFormatIsRefused(t *testing.T) {
	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	testkit.Value(snapshot.Write(disk, seedName, []byte{seedVersion + 1}, func(io.Writer) error { return nil }))
	_, err := LoadSeed(disk)
	testkit.WantError(t, err, "this release reads up to format")
}

// failingFounder writes the start of a first state, and then fails.
type failingFounder struct {
	machine.StateMachine
	err error
}

func (f failingFounder) Found(_ time.Time, saved io.Reader, first io.Writer) error {
	_, err := io.CopyN(first, saved, 2)
	return errors.Join(err, f.err)
}

func TestAFirstStateThatTheMachineDidNotFinishIsNoSnapshot(t *testing.T) {
	disk, now := simdisk.New(rand.New(rand.NewPCG(1, 1))), time.Unix(1_800_000_000, 0)
	testkit.Must(t, WriteSeed(disk, Seed{Restored: now}, strings.NewReader("state")))
	s := testkit.Value(LoadSeed(disk))
	record := Bootstrap{Founders: fixedMembership.Voters, Seed: s.DatedDigest(func() time.Time { return now })}
	m := failingFounder{err: errors.New("the state is not this machine's")}
	if err := s.WriteSnapshot(disk, fixedIdentity.ID, record, m); !errors.Is(err, m.err) {
		t.Errorf("got %v, and not the machine's error", err)
	}
	testkit.Same(t, "the files", disk.Names(), []string{seedName})
}

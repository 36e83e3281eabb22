//go:build linux

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/synodtest"
)

func openUnsynced(dir string) (*counters, error) {
	return openCounters(filepath.Join(dir, "counters.db"), bbolt.Options{NoSync: true, NoGrowSync: true})
}

func TestCountersUnderFaults(t *testing.T) {
	synodtest.Run(t, synodtest.Config[*counters]{
		Open:    openUnsynced,
		Command: func(r *rand.Rand) []byte { return bytes.Repeat([]byte{byte(r.IntN(4) * 80)}, r.IntN(3)) },
		Runs:    2,
	})
}

func TestARestoreOfManyTransactionsLosesNoCount(t *testing.T) {
	var saved, again strings.Builder
	for i := range 2 * restoreStep {
		fmt.Fprintf(&saved, "\"%06d\" %d\n", i, i+1)
	}
	c, err := openUnsynced(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	err = cmp.Or(c.Restore(strings.NewReader(saved.String())), c.Commit([]byte("bookmark")))
	frozen := c.Freeze().(view)
	_, unwritten := frozen.WriteTo(&again)
	if err := cmp.Or(err, unwritten, frozen.Close(), c.Close()); err != nil || again.String() != saved.String() {
		t.Errorf("%d bytes came back as %d others: %v", saved.Len(), again.Len(), err)
	}
}

func TestSecondRunCountsOn(t *testing.T) {
	dir, port := t.TempDir(), testcluster.Ports(t, 3)
	for runs := 1; runs <= 2; runs++ {
		var out strings.Builder
		if err := run(&out, dir, port); err != nil {
			t.Fatal(err)
		}
		if want := fmt.Sprintf("a has counted run %d\nb has counted run %[1]d\nc has counted run %[1]d\n", runs); out.String() != want {
			t.Errorf("got\n%swant\n%s", &out, want)
		}
	}
}

//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/synodtest"
)

func TestCounterUnderFaults(t *testing.T) {
	synodtest.Run(t, synodtest.Config[*counter]{
		New:     func() *counter { return new(counter) },
		Command: func(r *rand.Rand) []byte { return make([]byte, r.IntN(10)) },
		Runs:    10,
	})
}

func TestSecondRunCountsOn(t *testing.T) {
	const format = "a added one, which made %d\nb added one, which made %d\nc added one, which made %d\n" +
		"a reads %[3]d\nb reads %[3]d\nc reads %[3]d\n"
	dir := t.TempDir()
	port := testcluster.Ports(t, 3)
	for _, before := range []int{0, 3} {
		var out strings.Builder
		if err := run(&out, dir, port); err != nil {
			t.Fatal(err)
		}
		if want := fmt.Sprintf(format, before+1, before+2, before+3); out.String() != want {
			t.Errorf("got\n%swant\n%s", &out, want)
		}
	}
}

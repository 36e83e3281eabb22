//go:build linux

package main

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/synodtest"
)

func TestEachLetterArrivesOnceAndInOrder(t *testing.T) {
	var out strings.Builder
	if err := run(&out, t.TempDir(), testcluster.Ports(t, 3)); err != nil {
		t.Fatal(err)
	}
	if want := "letter 1 has arrived\nletter 2 has arrived\nletter 3 has arrived\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestTheReceiverRefusesAStalledSenderAndIgnoresARepeat(t *testing.T) {
	var acted string
	r := &receiver{act: func(letter []byte) { acted += string(letter) }}
	if err := errors.Join(r.deliver(1, 1, []byte("x")), r.deliver(2, 1, []byte("x"))); err != nil {
		t.Fatal(err)
	}
	if err := r.deliver(1, 2, []byte("y")); !errors.Is(err, errFenced) || acted != "x" {
		t.Errorf("it has acted on %q, and answered the old sender with %v", acted, err)
	}
}

func TestOutboxUnderFaults(t *testing.T) {
	synodtest.Run(t, synodtest.Config[*outbox]{
		New:     func() *outbox { return new(outbox) },
		Command: func(r *rand.Rand) []byte { return []byte{"acdd"[r.IntN(4)], byte('0' + r.IntN(10))}[:r.IntN(3)] },
		Runs:    1,
	})
}

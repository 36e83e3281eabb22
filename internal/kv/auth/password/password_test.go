package password

import (
	"strings"
	"testing"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestOnlyThePasswordMatchesAndSigns(t *testing.T) {
	secret := testkit.Value(Hash("right", MinCost))
	imported := testkit.Value(FromHash(secret.Hash))
	for password, want := range map[string]bool{"right": true, "wrong": false, "": false} {
		got := []bool{Matches(secret, password, MinCost), Matches(imported, password, MinCost), Seed(password, secret.Verifier).Key() == secret.Verifier.Key}
		testkit.Same(t, password, got, []bool{want, want, want})
		testkit.Same(t, "no secret", Matches(auth.Secret{}, password, MinCost), false)
	}
	testkit.Same(t, "a second verifier differs", testkit.Value(Hash("right", MinCost)).Verifier.Key != secret.Verifier.Key, true)
}

func TestBadPasswordsAndHashesAreRefused(t *testing.T) {
	_, long := Hash(strings.Repeat("x", 73), MinCost)
	_, plain := FromHash([]byte("not a hash"))
	testkit.Same(t, "refusals", []error{long, plain}, []error{ErrTooLong, ErrNotHash})
}

// Stored verifiers must go on matching from release to release.
func TestTheSeedOfAPasswordIsPinned(t *testing.T) {
	seed := Seed("right", &auth.Verifier{Salt: [16]byte{1}, Cost: byte(MinCost)})
	testkit.Same(t, "its first bytes", seed[:4], "[69 116 108 108]")
}

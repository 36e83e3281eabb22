package byzantine

import (
	"crypto/sha512"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// A testKeyring's key is its name, and it signs with a hash.
type testKeyring string

func (k testKeyring) Key() []byte        { return []byte(k) }
func (k testKeyring) Credential() []byte { return []byte("this is " + k) }

func (testKeyring) Identify(credential []byte) (name string, key []byte, ok bool) {
	name, ok = strings.CutPrefix(string(credential), "this is ")
	return name, []byte(name), ok
}

func (k testKeyring) Sign(message []byte) engine.Signature {
	return sha512.Sum512(slices.Concat(k.Key(), message))
}

func (testKeyring) Verify(key, message []byte, signature engine.Signature) bool {
	return testKeyring(key).Sign(message) == signature
}

var voters = []string{"n1", "n2", "n3", "n4"}

func idOf(name string) engine.NodeID { return engine.NodeID(engine.HashName(name)) }

func testBootstrap() datadir.Bootstrap {
	b := datadir.Bootstrap{Writers: []string{"n1", "writer"}}
	for _, name := range voters {
		b.Founders, b.Keys = append(b.Founders, engine.Member{ID: 1<<32 | idOf(name), Name: name}), append(b.Keys, []byte(name))
	}
	return b
}

func signerOf(name string) *Signer { return NewSigner(testKeyring(name), testBootstrap(), 1) }

func writeBy(name string) []byte {
	return apply.Bundle{Origin: idOf(name), Commands: []apply.Command{{Data: []byte("x")}}}.Encode()
}

func readBy(name string) []byte { return apply.Bundle{Origin: idOf(name)}.Encode() }

// A credential is a certificate, which would make a small request many times as large.
func TestOnlyAnObserversRequestCarriesItsCredential(t *testing.T) {
	for name, observer := range map[string]bool{"n1": false, "writer": true} {
		request := signerOf(name).SignRequest(writeBy(name), observer)
		if origin, err := signerOf("n2").VetRequest(request); err != nil || origin != idOf(name) {
			t.Errorf("the request of %s was taken for one of %x: %v", name, origin, err)
		}
		if carries := strings.Contains(string(request), "this is"); carries != observer {
			t.Errorf("the request of %s carries its credential: %t", name, carries)
		}
	}
}

func TestABatchWithOneBadRequestIsRefused(t *testing.T) {
	sound := signerOf("reader").SignRequest(readBy("reader"), true)
	if err := signerOf("n2").Vet(slices.Repeat(sound, MaxBatchItems)); err != nil {
		t.Fatal(err)
	}
	for flaw, bad := range map[string][]byte{
		"no signature":                 writeBy("n1"),
		"a voter's name":               signerOf("writer").SignRequest(writeBy("n1"), true),
		"another observer's name":      signerOf("writer").SignRequest(writeBy("reader"), true),
		"no credential":                signerOf("writer").SignRequest(writeBy("writer"), false),
		"an observer that only reads":  signerOf("reader").SignRequest(writeBy("reader"), true),
		"a voter that only reads":      signerOf("n3").SignRequest(writeBy("n3"), false),
		"another cluster's signature":  NewSigner(testKeyring("n1"), testBootstrap(), 2).SignRequest(writeBy("n1"), false),
		"too many signatures to check": slices.Repeat(sound, MaxBatchItems-1),
	} {
		if signerOf("n2").Vet(slices.Concat(sound, bad, sound)) == nil {
			t.Errorf("a batch with %s passed", flaw)
		}
	}
}

func TestOnlyAVoterVotesOrConsentsAndOnlyForItself(t *testing.T) {
	statement := []byte("a statement")
	for _, c := range []struct {
		signer, claimed string
		holds           bool
	}{{"n1", "n1", true}, {"n4", "n4", true}, {"n3", "n1", false}, {"writer", "writer", false}, {"", "writer", false}} {
		s, checker := signerOf(c.signer), signerOf("n2")
		if checker.Verify(c.claimed, statement, s.Sign(statement)) != c.holds || checker.VerifyConsent(c.claimed, 2, s.SignConsent(2)) != c.holds {
			t.Errorf("what %q signs should pass for the word of the voter %q: %t", c.signer, c.claimed, c.holds)
		}
	}
}

func TestABootstrapRecordNeedsTheEndorsementsOfTwoVotersInFour(t *testing.T) {
	all, record, rival := NewEndorsements(voters), testBootstrap(), testBootstrap()
	rival.Token++
	all.Endorse("n1", record)
	if all.Endorse("n1", record) || all.Endorse("n2", rival) {
		t.Error("one voter's word was enough")
	}
	if !all.Endorse("n3", record) {
		t.Error("the word of two was not enough")
	}
}

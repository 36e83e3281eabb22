package storesim

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/search"
)

var _ interface {
	search.Compacter
	search.Restorable
} = (*accessWorkload)(nil)

func TestATraceHoldsNoSecret(t *testing.T) {
	secret := regexp.MustCompile(secretMark + "|hash-[0-9]")
	cfg := search.Config{NewWorkload: NewAccess, Kinds: []string{}, Length: 5 * time.Second}
	cfg.Trace = func(e sim.Event) {
		if line, err := json.Marshal(e); err != nil || secret.Match(line) {
			t.Errorf("the trace has %s (%v)", line, err)
		}
	}
	for seed := range uint64(20) {
		if r := search.Run(cfg, seed); r.Violation != nil {
			t.Fatalf("seed %d: %v", seed, r.Violation)
		} else if r.Reached[PathTokenTravelled] > 0 {
			return
		}
	}
	t.Error("no run used a token")
}

func TestThePolicyFindsEveryGapInTheGrants(t *testing.T) {
	p := policy{assignments: []auth.GrantRole{{User: "ann", Role: "one"}}}
	for _, s := range []store.Span{between("a", "c"), between("c", "e"), between("e", ""), between("x", "\x00")} {
		p.grants = append(p.grants, auth.GrantPermission{Role: "one", Permission: s.For(auth.Read)})
	}
	for _, c := range []struct {
		need auth.Permission
		want bool
	}{
		{between("b", "e").For(auth.Read), true},
		{between("b", "e\x00").For(auth.Read), true},
		{between("y", "\x00").For(auth.Read), true},
		{between("b", "f").For(auth.Read), false},
		{between("b", "\x00").For(auth.Read), false},
		{between("0", "b").For(auth.Read), false},
		{between("b", "").For(auth.Write), false},
	} {
		if got := p.gives("ann", c.need); got != c.want {
			t.Errorf("access %d to %q up to %q is given: %t", c.need.Access, c.need.Key, c.need.End, got)
		}
	}
}

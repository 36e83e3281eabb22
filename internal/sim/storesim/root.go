package storesim

import (
	"math/rand/v2"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// FirstState implements [search.Presetter]. Half of the clusters are founded with a password for root.
func (w *accessWorkload) FirstState(random *rand.Rand) []byte {
	if random.IntN(2) == 0 {
		return nil
	}
	secret := account{hash: "hash-first"}.secret()
	first := *w.referee.moments[0]
	first.place = cluster.FirstPlace
	for _, change := range []auth.Change{
		auth.AddUser{Name: auth.Root, Secret: secret}, auth.AddRole{Name: auth.Root}, auth.GrantRole{User: auth.Root, Role: auth.Root}, auth.Enable{},
	} {
		first.change(change)
	}
	w.referee.moments = append(w.referee.moments, &first)

	s := store.New()
	s.UseAuth(auth.RootAlone(secret))
	state, _ := cluster.Written(s.View()) // only the writer can fail
	return state
}

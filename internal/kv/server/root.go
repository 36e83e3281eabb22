package server

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/store"
)

// A presetStore is one that founds its cluster on a state of its own.
type presetStore struct {
	*store.Store
	first datadir.FirstState
}

func (p presetStore) FirstState() datadir.FirstState { return p.first }

// withRoot returns st as a machine whose cluster, if it founds one, has authentication on from its
// first slot. The salt is made of what all founders have to be given alike.
func withRoot(st *store.Store, cfg synod.Config, rootPassword string) synod.StateMachine {
	if rootPassword == "" {
		return st
	}
	addrs := lists.Map(cfg.Peers, func(p synod.Peer) string { return p.Addr })
	slices.Sort(addrs)
	first := store.New()
	first.UseAuth(auth.RootAlone(password.Derive(rootPassword, fmt.Appendf(nil, "%q %q", cfg.Token, addrs))))
	var state bytes.Buffer
	_, _ = first.View().WriteTo(&state) // only the writer can fail
	return presetStore{st, state.Bytes()}
}

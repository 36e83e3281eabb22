package storesim

import (
	"fmt"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
)

// forge has the rogue propose a command that no client has asked for. It uses its own copy of the
// state and what others have proposed. It keeps to the protocol, so it does not count against f.
func (w *accessWorkload) forge() {
	if !takesCalls(w.rogue) || len(w.overheard) == 0 {
		return
	}
	b := w.bootOf(w.rogue)
	victim := b.Auth().User(sim.Pick(w.Rand, userNames))
	if victim == nil {
		return
	}
	who, put := account{victim.Name, string(victim.Secret.Hash)}, &store.Put{Key: sim.Pick(w.Rand, plainKeys), Value: w.newValue()}
	overheard := w.overheard[len(w.overheard)-1-w.Rand.IntN(min(len(w.overheard), len(userNames)))]
	var req store.Request
	switch w.Rand.IntN(9) {
	case 0:
		req = &store.As{Caller: victim.Caller(), Request: &store.Administer{Change: auth.Disable{}}}
	case 1:
		who.hash, req = "", &store.As{Caller: auth.Caller{User: victim.Name}, Request: put}
	case 2:
		key := store.Span{Key: put.Key}
		unchanged := store.Compare{Span: key, Field: store.FieldModRevision, Relation: store.Equal, Number: w.revision}
		req = &store.Own{Request: &store.Txn{If: []store.Compare{unchanged}, Then: []store.Op{&store.Delete{Span: key}}}}
	case 3:
		req = &store.Own{Request: &store.Compact{Revision: w.revision}}
	case 4:
		req = &store.LogIn{Login: overheard}
	case 5:
		req = &store.Refresh{Proofs: []auth.Proof{overheard.Token}}
	case 6:
		guess := seedOf(fmt.Sprint("guess-", w.unique()))
		login := auth.Login{Caller: victim.Caller(), Life: w.life, Token: auth.Prove(guess, b.Origin())}
		login.Sign(guess, b.Origin())
		req = &store.LogIn{Login: login}
	default:
		req = &store.As{Caller: victim.Caller(), Request: put}
	}
	command := w.NewCommand(store.Encode(req))
	w.requests[command], w.referee.cases[command] = req, &docket{who: who, forged: true}
	w.rogue.Propose(command, callTimeout, func([]byte, error) {})
}

// Package engines is the one list of consensus engines. The library, the
// command, the simulator and the tests all choose from it by name.
//
// It holds what a chooser needs to know. What the simulator knows of an engine,
// to check it and to attack it, is in packages cluster and search.
//
//rules:class pure
package engines

import (
	"fmt"
	"strings"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/paxos"
	"github.com/synod/synod/internal/consensus/engine/pbft"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
	"github.com/synod/synod/internal/consensus/engine/raft"
)

// A Kind is one consensus protocol.
type Kind struct {
	Name string
	New  func(engine.Config) engine.Engine
	// Peek tells an observer a message's kind, which is one of Messages, and the
	// epoch in which it was sent.
	Peek     func(head []byte) (kind string, epoch uint64)
	Messages []string
	// MinVoters is the size of the smallest cluster.
	MinVoters int
	// FixedVoters says that the engine is no [engine.Reconfigurer].
	FixedVoters bool
	// Byzantine says that it expects members to lie, and so needs their keys.
	// It takes no more than MaxVoters.
	Byzantine bool
	MaxVoters int
}

// All lists the engines. The first is the default.
var All = []Kind{
	{Name: "raft", New: raft.New, Peek: raft.PeekMessage, Messages: raft.MessageKinds(), MinVoters: 1},
	{Name: "paxos", New: paxos.New, Peek: paxos.PeekMessage, Messages: paxos.MessageKinds(), MinVoters: 1},
	{
		Name: "pbft", New: pbft.New, Peek: message.Peek, Messages: message.Kinds(),
		MinVoters: pbft.MinVoters, MaxVoters: pbft.MaxVoters, FixedVoters: true, Byzantine: true,
	},
}

// Names returns the names of All.
func Names() []string {
	return lists.Map(All, func(k Kind) string { return k.Name })
}

// Find returns the engine of that name, or for no name the default.
func Find(name string) (Kind, error) {
	for _, k := range All {
		if k.Name == name || name == "" {
			return k, nil
		}
	}
	return Kind{}, fmt.Errorf("there is no engine %q; use one of %s", name, strings.Join(Names(), ", "))
}

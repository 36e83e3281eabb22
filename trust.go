package synod

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/replica"
)

// AllWriters lets every node propose, if it is the only one of [Config.Writers]. One
// compromised voter can then write anything.
const AllWriters = replica.AllWriters

// A Suspect is a peer that a "pbft" node has caught at something since it started.
type Suspect struct {
	Name string
	// Forged counts its messages that no honest node sends, such as a vote with
	// a bad signature.
	Forged uint64
	// OutOfWindow counts those for a slot too far ahead. An honest peer sends
	// these too, to a node that lags.
	OutOfWindow uint64
	// Equivocation, unless empty, gives two statements that it signed and that
	// contradict each other. It is compromised, or runs twice, or on an old copy
	// of its data.
	Equivocation string
}

// checkTrust checks the settings that are for an engine that expects lies.
func (c Config) checkTrust(kind engines.Kind) error {
	if !kind.Byzantine {
		if c.Observer || len(c.Writers) > 0 {
			return fmt.Errorf("observers and writers are for the engine pbft, as the members of %s believe each other", kind.Name)
		}
		return nil
	}
	voters := len(c.Peers)
	if c.Observer {
		voters--
	}
	badName := func(name string) bool { return name == "" || len(name) > engine.MaxNameLength }
	switch {
	case voters < kind.MinVoters:
		return fmt.Errorf("engine %s needs %d voters to outvote one that lies, and the list has %d", kind.Name, kind.MinVoters, voters)
	case voters > kind.MaxVoters:
		return fmt.Errorf("engine %s takes %d voters at most, and the list has %d", kind.Name, kind.MaxVoters, voters)
	case c.TLS == nil:
		return fmt.Errorf("engine %s needs TLS between members, as each signs its votes with its certificate's key; synod certs makes them", kind.Name)
	case len(c.Writers) > datadir.MaxWriters || slices.ContainsFunc(c.Writers, badName):
		return fmt.Errorf("there may be %d writers, with names of 1 to %d bytes", datadir.MaxWriters, engine.MaxNameLength)
	case slices.Equal(c.Writers, []string{AllWriters}) && slices.ContainsFunc(c.Peers, func(p Peer) bool { return p.Name == AllWriters }):
		return fmt.Errorf("the writer %q could be the node of that name, or every node; rename it, or leave out the writers if the cluster exists", AllWriters)
	}
	names := slices.Clone(c.Writers)
	for _, p := range c.Peers {
		names = append(names, p.Name)
	}
	return checkTags(names)
}

// checkTags refuses the rare names that nodes could not tell apart.
func checkTags(names []string) error {
	for i, name := range names {
		for _, other := range names[:i] {
			if name != other && engine.HashName(name) == engine.HashName(other) {
				return fmt.Errorf("the names %q and %q have the same short hash; change one", other, name)
			}
		}
	}
	return nil
}

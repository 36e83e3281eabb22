package cluster

import (
	"fmt"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// StartStranger starts a blank node that asks every member to let it join. Its name and address must
// be those of no one member, so it must be told nothing, without which it can take nobody's place.
// With no address given, it has one of its own. It is not among the Members.
func (c *Cluster) StartStranger(self replica.Peer) *sim.Node {
	c.strangers++
	label := fmt.Sprint("stranger", c.strangers)
	if self.Addr == "" {
		self.Addr = process.Address(label)
	}
	node := c.Add(self.Addr)
	node.Label = label
	node.Start(replica.New(replica.Config{
		Self: self, Dir: label, Peers: lists.Map(c.Members, (*Member).Peer), Join: true, EngineName: c.Engine, Rand: sim.NewRand(c.Rand.Uint64(), 1),
		ElectionTimeout: c.ElectionTimeout, HeartbeatInterval: c.ElectionTimeout / 5, Limits: c.Limits,
		NewEngine: func(cfg engine.Config) engine.Engine {
			c.Violate(PlaceKept, "a blank node that calls itself %s at %s was let into the cluster", self.Name, self.Addr)
			return c.Kind.New(cfg)
		},
	}), unheeded{})
	return node
}

// unheeded is the program around a process whose own view is of no interest.
type unheeded struct{}

func (unheeded) Output(any)      {}
func (unheeded) Log(process.Log) {}
func (unheeded) Hangup(string)   {}
func (unheeded) Ended(error)     {}

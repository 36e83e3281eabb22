package replica

import (
	"errors"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// founderNames lets a cluster form from a list of addresses, such as DNS gives. Until the bootstrap
// record is written, each founder then goes by its address, so all have the same list and the
// same first founder. The record has the names that their join requests bore.
//
// It is nil if the list has all the names, and otherwise has a Peer for each founder.
type founderNames []Peer

var errNameTaken = errors.New("its name is another founder's, or is not valid; give each its own, and empty its directory")

func newFounderNames(cfg *Config) founderNames {
	if !slices.ContainsFunc(cfg.Peers, func(p Peer) bool { return p.Name == "" }) {
		return nil
	}
	return lists.Map(cfg.Peers, func(p Peer) Peer {
		if p != cfg.Self {
			p.Name = ""
		}
		return p
	})
}

// label returns what a founder goes by. A member that is not founding has no n, and may still lack a name.
func (n founderNames) label(name string, addr process.Address) string {
	if n == nil && name != "" {
		return name
	}
	return string(addr)
}

// learn notes the name of the founder at addr, if there is one. After an error that has none.
func (n founderNames) learn(name string, addr process.Address) error {
	i := slices.IndexFunc(n, func(p Peer) bool { return p.Addr == addr })
	if i < 0 {
		return nil
	}
	n[i].Name = ""
	if checkPeer(Peer{Name: name, Addr: addr}, engine.Membership{}) != nil || slices.ContainsFunc(n, func(p Peer) bool { return p.Name == name }) {
		return errNameTaken
	}
	n[i].Name = name
	return nil
}

// apply gives the founders their names, and puts them in that order.
func (n founderNames) apply(founders []engine.Member) {
	for i, m := range founders {
		if p, ok := lists.Find(n, func(p Peer) bool { return p.Addr == m.Addr }); ok {
			founders[i].Name = p.Name
		}
	}
	slices.SortFunc(founders, byName)
}

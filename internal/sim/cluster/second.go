package cluster

import (
	"github.com/synod/synod/internal/consensus/engine"
)

// Founders that are all wiped while their cluster is out of reach bootstrap a second one.
// Nothing can prevent that, so the checkers leave its members out, and take no answer of
// theirs for one. They still require each to come back, as they require every member to.

// Second reports whether the member's present or last boot is in a second cluster.
func (m *Member) Second() bool { return m.machine != nil && m.machine.unwatched }

// isLeftBy is asked at each boot, once the member has a cluster.
func (c *Cluster) isLeftBy(m *Member, self engine.NodeID) bool {
	id := m.replica.ClusterID()
	if c.id == 0 {
		c.id = id
	}
	if id == c.id {
		return false
	}
	if !c.SecondClusters || !m.wiped {
		c.Violate(Agreement, "%s has bootstrapped a second cluster, as %x", m.Name, uint64(self))
	}
	c.Count(PathSecondCluster)
	c.hadSecond, m.machine.unwatched, m.Incarnation = true, true, 0
	return true
}

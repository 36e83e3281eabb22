package cluster

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/sim/simdisk"
)

// Founders that are all wiped while their cluster is out of reach bootstrap a second one.
// Nothing can prevent that, so the other checkers leave its members out, and take no answer of
// theirs for one. Each must yield for good, and keep its files in a folder of their own.

// A secondLife is a directory's time in a second cluster, until it is back in the first.
type secondLife struct {
	disk    *simdisk.Disk
	self    engine.NodeID
	yielded bool
	// files has what self's journal and snapshots held when the present boot began.
	files []keptFile
}

type keptFile struct {
	name     string
	contents []byte
}

// Second reports whether the member's present or last boot is in a second cluster.
func (m *Member) Second() bool { return m.machine != nil && m.machine.unwatched }

// isLeftBy is asked at each boot, once the member has a cluster.
func (c *Cluster) isLeftBy(m *Member, self engine.NodeID) bool {
	if m.retired {
		return true
	}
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
	if m.second.yielded && m.second.self == self {
		c.Violate(OneCluster, "%s is back in the second cluster, after it had yielded", m.Name)
	}
	c.Count(PathSecondCluster)
	c.hadSecond, m.machine.unwatched, m.Incarnation = true, true, 0
	m.second = secondLife{disk: m.Disk, self: self}
	return true
}

// booting notes the files that hold what the second cluster took, wherever they lie by now.
func (s *secondLife) booting() {
	if s.files = nil; s.disk == nil {
		return
	}
	for _, name := range s.disk.Names() {
		base := path.Base(name)
		if _, number, own := strings.Cut(base, fmt.Sprintf("-%016x-", uint64(s.self))); own && strings.HasPrefix(number, "0") {
			s.files = append(s.files, keptFile{base, s.disk.Contents(name)})
		}
	}
}

// checkSecondKept is for a member that has just recovered in the first cluster.
func (m *Member) checkSecondKept() {
	c, s := m.cluster, m.second
	if m.second = (secondLife{}); s.disk != m.Disk || m.Damaged {
		return
	}
	folder := fmt.Sprintf("second-cluster-%016x/", uint64(s.self))
	lost := func(f keptFile) bool { return !bytes.Equal(m.Disk.Contents(folder+f.name), f.contents) }
	if len(s.files) == 0 || slices.ContainsFunc(s.files, lost) || m.Disk.Contents(folder+"member") == nil {
		c.Violate(KeptAside, "%s has left a second cluster, and its files are not all in %s: it has %v", m.Name, folder, m.Disk.Names())
	}
}

package fault

import (
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/lists"
)

// A Kind of fault has a name and a group, by either of which users ask for it.
type Kind struct{ Name, Group string }

const (
	network  = "network"
	process  = "process"
	disk     = "disk"
	operator = "operator"
	// Byzantine is the group that only an engine which expects lies meets.
	Byzantine = "byzantine"
)

// The kinds of fault.
var (
	Loss             = Kind{"loss", network}
	Delay            = Kind{"delay", network}
	SlowLinks        = Kind{"slow-links", network}
	Congestion       = Kind{"congestion", network}
	Duplication      = Kind{"duplication", network}
	Reordering       = Kind{"reordering", network}
	Partition        = Kind{"partition", network}
	PartialPartition = Kind{"partial-partition", network}
	OneWayPartition  = Kind{"one-way-partition", network}
	Succession       = Kind{"succession", network}
	Rumour           = Kind{"rumour", network}
	Replay           = Kind{"replay", network}
	JointPartition   = Kind{"joint-partition", network}

	Crash      = Kind{"crash", process}
	Restart    = Kind{"restart", process}
	Pause      = Kind{"pause", process}
	ClockDrift = Kind{"clock-drift", process}
	ClockJump  = Kind{"clock-jump", process}
	Divergence = Kind{"divergence", process}
	Ambush     = Kind{"ambush", process}

	PowerCut   = Kind{"power-cut", disk}
	TornWrite  = Kind{"torn-write", disk}
	FailedSync = Kind{"failed-sync", disk}
	DiskError  = Kind{"disk-error", disk}
	Stall      = Kind{"stall", disk}
	FullDisk   = Kind{"full-disk", disk}
	Rot        = Kind{"rot", disk}
	LostTail   = Kind{"lost-tail", disk}
	Wipe       = Kind{"wipe", disk}
	Rollback   = Kind{"rollback", disk}

	WipedFounder = Kind{"wiped-founder", operator}
	Stranger     = Kind{"stranger", operator}
	Upgrade      = Kind{"upgrade", operator}
	Membership   = Kind{"membership", operator}
	Transfer     = Kind{"transfer", operator}
	Compaction   = Kind{"compaction", operator}
	Snapshot     = Kind{"snapshot", operator}
	Replace      = Kind{"replace", operator}
	Backup       = Kind{"backup", operator}
	Restore      = Kind{"restore", operator}
	Recover      = Kind{"recover", operator}
	Rewire       = Kind{"rewire", operator}

	Lie               = Kind{"lie", Byzantine}
	Twins             = Kind{"twins", Byzantine}
	WipeBesideTraitor = Kind{"wipe-beside-traitor", Byzantine}
)

// A Row of a table is a struct that embeds a Kind, and adds how to inflict it.
type Row interface{ kind() Kind }

func (k Kind) kind() Kind { return k }

// Find returns the row for the kind with the given name.
func Find[R Row](table []R, name string) (row R, ok bool) {
	return lists.Find(table, func(r R) bool { return r.kind().Name == name })
}

// A Catalogue has the kinds of fault that one search can inflict.
type Catalogue []Kind

// CatalogueOf returns the kinds of a table, in its order.
func CatalogueOf[R Row](table []R) Catalogue { return lists.Map(table, R.kind) }

// Names returns the name of each kind.
func (c Catalogue) Names() []string { return lists.Map(c, func(k Kind) string { return k.Name }) }

func (c Catalogue) groups() (groups []string) {
	for _, k := range c {
		if !slices.Contains(groups, k.Group) {
			groups = append(groups, k.Group)
		}
	}
	return groups
}

// Parse reads "all", "none", or a comma-separated list of kinds and groups.
func (c Catalogue) Parse(list string) ([]string, error) {
	names := []string{}
	for word := range strings.SplitSeq(list, ",") {
		word = strings.ToLower(strings.TrimSpace(word))
		known := word == "none"
		for _, k := range c {
			if word == "all" || word == k.Group || word == k.Name {
				names, known = append(names, k.Name), true
			}
		}
		if !known {
			return nil, fmt.Errorf("there is no fault %q; use all, none, %s", word, strings.Join(append(c.groups(), c.Names()...), ", "))
		}
	}
	return names, nil
}

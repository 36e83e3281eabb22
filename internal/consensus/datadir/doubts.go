package datadir

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// doubtName is that of the quarantine file of a member whose own machine doubts it. The grounds are the machine's.
func doubtName(owner engine.NodeID, grounds string) string {
	return fmt.Sprintf("doubt-%016x-%s", uint64(owner), grounds)
}

func parseDoubtName(name string) (owner engine.NodeID, grounds string, ok bool) {
	parts := strings.SplitN(name, "-", 3)
	if len(parts) != 3 {
		return 0, "", false
	}
	id, err := strconv.ParseUint(parts[1], 16, 64)
	return engine.NodeID(id), parts[2], err == nil && name == doubtName(engine.NodeID(id), parts[2])
}

// groundsIn returns those that an incarnation has saved. Only a crash within SaveGrounds leaves more than one.
func groundsIn(names []string, self engine.NodeID) (saved []string) {
	for _, name := range names {
		if owner, grounds, ok := parseDoubtName(name); ok && owner == self {
			saved = append(saved, grounds)
		}
	}
	return saved
}

// SaveGrounds durably puts grounds for doubt in the place of the earlier ones. If they are empty, it leaves none.
func SaveGrounds(disk process.Disk, self engine.NodeID, grounds string) error {
	if grounds != "" {
		if err := Quarantine(disk, doubtName(self, grounds)); err != nil {
			return err
		}
	}
	err := RemoveFilesIf(disk, func(name string) bool {
		owner, earlier, ok := parseDoubtName(name)
		return ok && owner == self && (earlier != grounds || grounds == "")
	})
	if err != nil {
		return err
	}
	return disk.SyncDir()
}

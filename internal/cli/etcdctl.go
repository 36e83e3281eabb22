package cli

import (
	"fmt"
	"slices"
)

// leftToEtcdctl are the commands of etcdctl for which this program has none of its own.
var leftToEtcdctl = []string{"alarm", "auth", "compaction", "defrag", "elect", "lease", "lock", "make-mirror", "role", "txn", "user"}

// explainUnknownCommand sends a line that begins with such a command to etcdctl. For any other it returns err.
func explainUnknownCommand(args []string, err error) error {
	if len(args) == 0 || !slices.Contains(leftToEtcdctl, args[0]) {
		return err
	}
	return fmt.Errorf("unknown command %q; use etcdctl %s, which works with Synod's members", args[0], args[0])
}

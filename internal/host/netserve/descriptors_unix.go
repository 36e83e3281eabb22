//go:build unix

package netserve

import (
	"math"
	"syscall"
)

// descriptorLimit asks each time, as an operator can raise it while the program runs.
func descriptorLimit() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // only a bad argument fails it
	return int(min(limit.Cur, math.MaxInt32))
}

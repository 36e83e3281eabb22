// Package allocs lets the tests of every decoder bound what it allocates.
package allocs

import (
	"runtime"
	"testing"
)

// slack covers fixed costs, and what the test's other goroutines allocate.
const slack = 64 << 10

// AtMost fails the test if decode allocates more than a fixed amount plus factor
// bytes for each byte of its input.
func AtMost(t *testing.T, factor, inputSize int, decode func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decode()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > uint64(slack+factor*inputSize) {
		t.Fatalf("%d bytes of input made it allocate %d", inputSize, used)
	}
}

package snapshot

import "github.com/synod/synod/internal/base/process"

// evictionStep is a multiple of the units in which systems cache a file. They drop no part of one.
const evictionStep = 4 << 20

// EvictPassed is for whoever goes through a snapshot once, and has just moved from one
// offset to another. The data is in a member's memory already. A second copy in the
// system's cache would crowd out other files, and finding new pages for it costs more
// than all the rest of writing it.
func EvictPassed(file process.File, from, to int64) {
	if from, to = from-from%evictionStep, to-to%evictionStep; from < to {
		file.Evict(from, to-from)
	}
}

// Package build names the release of Synod that a program was built from.
//
//rules:class free
package build

import (
	"cmp"
	"runtime/debug"
	"sync"
)

const module = "github.com/synod/synod"

// release is set by the linker in packages and images.
var release string

// Version returns the release, or else the version that Go recorded for Synod's
// module, which in a user's program is a dependency.
var Version = sync.OnceValue(func() string { return cmp.Or(release, recorded(), "(devel)") })

func recorded() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				return m.Version
			}
		}
	}
	return ""
}

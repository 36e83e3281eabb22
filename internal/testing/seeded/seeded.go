// Package seeded fixes the seed of the property tests of whichever package imports it,
// so that each run tries the same cases. The flag -rapid.seed still gives another.
//
//rules:class free
package seeded

import (
	"errors"
	"flag"

	_ "pgregory.net/rapid" // for its flags
)

func init() {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

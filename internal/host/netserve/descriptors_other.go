//go:build !unix

package netserve

import "math"

// descriptorLimit is out of reach where sockets and files share no table.
func descriptorLimit() int { return math.MaxInt }

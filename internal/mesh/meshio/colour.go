package meshio

import (
	"fmt"
	"math"

	"github.com/synod/synod/mesh"
)

// channels are the quantities that make a colour.
var channels = [3]string{"r", "g", "b"}

// A Colour has the levels of red, green and blue.
type Colour [3]uint8

func (c Colour) String() string { return fmt.Sprintf("#%02x%02x%02x", c[0], c[1], c[2]) }

// ColourOf returns the colour of an estimate that has r, g and b. A mean beyond
// 0 to 255 gives the nearest level.
func ColourOf(estimate mesh.Estimate) (c Colour, ok bool) {
	for i, name := range channels {
		q, ok := estimate.Quantity(name)
		if !ok {
			return Colour{}, false
		}
		c[i] = uint8(math.Round(min(max(q.Mean, 0), math.MaxUint8)))
	}
	return c, true
}

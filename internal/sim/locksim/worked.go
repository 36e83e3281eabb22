package locksim

import (
	"strconv"
	"strings"

	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/sim/meshsim"
)

// WorkedNetworks are the ways of linking the four nodes of WorkedRun that the manual compares.
var WorkedNetworks = []struct{ Name, Links string }{
	{"line", "01 12 23"}, {"ring", "01 12 23 03"}, {"full", "01 02 03 12 13 23"}, {"star", "01 12 13"}, {"irregular", "01 03 13 23"},
}

// WorkedRun is four nodes with the starting colours of the thesis's worked run, and links such as "01 12".
func WorkedRun(links string, seed uint64) Config {
	c := meshsim.Config{Seed: seed, Quantities: []string{"r", "g", "b"}, Neighbours: make([][]int, 4), Readings: make([][]averaging.Reading, 4)}
	for link := range strings.FieldsSeq(links) {
		low, high := int(link[0]-'0'), int(link[1]-'0')
		c.Neighbours[high] = append(c.Neighbours[high], low)
	}
	for node, colour := range [][3]averaging.Value{{0, 0, 100}, {0, 100, 0}, {100, 0, 0}, {0, 0, 0}} {
		c.Names = append(c.Names, strconv.Itoa(node))
		for channel, level := range colour {
			c.Readings[node] = append(c.Readings[node], averaging.Reading{Name: c.Quantities[channel], Value: level * averaging.One})
		}
	}
	return Config{Config: c}
}

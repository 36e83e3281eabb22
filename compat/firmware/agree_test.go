package firmware

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// The channels have different means, so that crossed pins would show.
var (
	starts = []colour{{0, 255, 200}, {120, 0, 255}, {13, 100, 90}, {27, 45, 255}}
	mean   = colour{40, 100, 200}
)

// The thesis's irregular network: a triangle, with node 2 hanging from node 3.
func TestAnUnoAgreesWithThreeGoNodes(t *testing.T) {
	t.Parallel()
	first := freePorts(t, 4)
	b, device := startUno(t, settings{"NODE_ID": 2, "SERIAL_NEIGHBOUR": 3, "START_COLOUR": starts[2].macro()})
	b.shows(starts[2])
	agree(t, b,
		startGoNode(t, first, 0, overTCP(first, 1), overTCP(first, 3)),
		startGoNode(t, first, 1, overTCP(first, 0), overTCP(first, 3)),
		startGoNode(t, first, 3, overTCP(first, 0), overTCP(first, 1), "2=serial:"+device+"?baud=9600"))
	b.checkPeakRAM()
}

// The thesis's ring.
func TestTheEthernetVariantAgreesWithThreeGoNodes(t *testing.T) {
	t.Parallel()
	first := freePorts(t, 4)
	b := startOnHost(t, settings{"LINK": "LINK_ETHERNET", "START_COLOUR": starts[0].macro()}, first, 0, 1, 3)
	b.shows(starts[0])
	agree(t, b,
		startGoNode(t, first, 1, overTCP(first, 0), overTCP(first, 2)),
		startGoNode(t, first, 2, overTCP(first, 1), overTCP(first, 3)),
		startGoNode(t, first, 3, overTCP(first, 2), overTCP(first, 0)))
}

func agree(t *testing.T, b board, others ...goNode) {
	t.Helper()
	eventually(t, fmt.Sprint("all four have ", mean), func() bool {
		return b.led() == mean && !slices.ContainsFunc(others, func(n goNode) bool { return n.colour() != mean })
	})
}

var synod = sync.OnceValues(func() (testcluster.System, error) { return testcluster.Synod(scratch) })

type goNode struct{ *program }

func overTCP(first, id int) string { return fmt.Sprintf("%d=%s", id, addressOf(first, id)) }

func startGoNode(t *testing.T, first, id int, neighbours ...string) goNode {
	t.Helper()
	system, err := synod()
	must(t, err)
	args := []string{
		"mesh", "run", "--method", "lock", "--name", fmt.Sprint(id), "--listen", addressOf(first, id),
		"--wait", (4 * round).String(), "--reading", fmt.Sprintf("#%02x%02x%02x", starts[id][0], starts[id][1], starts[id][2]),
	}
	for _, neighbour := range neighbours {
		args = append(args, "--neighbour", neighbour)
	}
	return goNode{launch(t, system.Binary, args...)}
}

func (n goNode) colour() (c colour) {
	n.t.Helper()
	var line struct{ Colour string }
	must(n.t, json.Unmarshal([]byte(n.latest("{")), &line))
	_, err := fmt.Sscanf(line.Colour, "#%02x%02x%02x", &c[0], &c[1], &c[2])
	must(n.t, err)
	return c
}

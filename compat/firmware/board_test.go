package firmware

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

// round is the sketch's own. It lets a busy machine hold an answer up for a second.
const round = 250 * time.Millisecond

type colour [3]int

func (c colour) macro() string { return fmt.Sprintf("{%d, %d, %d}", c[0], c[1], c[2]) }

// A board is the sketch, running.
type board struct{ *program }

// startUno runs the serial variant in simavr, and returns the path of its serial port.
func startUno(t *testing.T, changes settings) (b board, device string) {
	t.Helper()
	uno, err := simulator()
	must(t, err)
	b = board{launch(t, uno, compileForUno(t, changes).elf)}
	return b, strings.TrimPrefix(b.latest("serial "), "serial ")
}

// startOnHost runs an Ethernet variant. Node n listens on loopback, on port first+n.
func startOnHost(t *testing.T, changes settings, first, id int, neighbours ...int) board {
	t.Helper()
	var list []string
	for _, n := range neighbours {
		list = append(list, fmt.Sprintf("{%d, {127, 0, 0, 1}, %d}", n, first+n))
	}
	changes["NODE_ID"], changes["ADDRESS"], changes["PORT"] = id, "{127, 0, 0, 1}", first+id
	changes["NEIGHBOURS"] = "{" + strings.Join(list, ", ") + "}"
	binary, err := compileForHost(t, changes)
	must(t, err)
	b := board{launch(t, binary)}
	b.latest("pwm ") // it is listening by then
	return b
}

func addressOf(first, id int) string { return testcluster.Loopback(first + id) }

// led returns the colour that the PWM outputs give an LED whose common leg is at 5 V.
func (b board) led() colour {
	b.t.Helper()
	var pins colour
	_, err := fmt.Sscanf(b.latest("pwm "), "pwm %d %d %d", &pins[0], &pins[1], &pins[2])
	must(b.t, err)
	return colour{255 - pins[0], 255 - pins[1], 255 - pins[2]}
}

func (b board) shows(want colour) {
	b.t.Helper()
	eventually(b.t, fmt.Sprint("the LED shows ", want), func() bool { return b.led() == want })
}

// checkPeakRAM looks at all that an Uno has used so far, its stack included.
func (b board) checkPeakRAM() {
	b.t.Helper()
	used := number(b.t, strings.TrimPrefix(b.latest("ram "), "ram "))
	b.t.Logf("%d bytes of RAM at the peak", used)
	if used >= halfTheRAM {
		b.t.Errorf("that is not under %d", halfTheRAM)
	}
}

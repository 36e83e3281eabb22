package meshcmd

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/mesh/meshio"
	"github.com/synod/synod/mesh"
)

// A meshResult is a node's estimate, less what its method does not give.
type meshResult struct {
	Time       string                  `json:"time"`
	Node       string                  `json:"node"`
	Settled    *bool                   `json:"settled,omitempty"`
	Nodes      int                     `json:"nodes,omitempty"`
	Quantities map[string]meshQuantity `json:"quantities"`
	Colour     string                  `json:"colour,omitempty"`
	Truncated  bool                    `json:"truncated,omitempty"`

	levels meshio.Colour
}

type meshQuantity struct {
	Mean float64 `json:"mean"`
	*meshTotals
}

type meshTotals struct {
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
	Count  int     `json:"count"`
	Sum    float64 `json:"sum"`
	Weight float64 `json:"weight"`
}

func newMeshResult(name string, method mesh.Method, e mesh.Estimate, now time.Time) meshResult {
	r := meshResult{
		Time: now.UTC().Format("2006-01-02T15:04:05.000Z"), Node: name, Nodes: e.Nodes, Truncated: e.Truncated,
		Quantities: map[string]meshQuantity{},
	}
	if method != mesh.Lock {
		r.Settled = &e.Settled
	}
	for _, q := range e.Quantities {
		quantity := meshQuantity{Mean: q.Mean}
		if method == mesh.Tree {
			quantity.meshTotals = &meshTotals{Min: q.Min, Max: q.Max, Count: q.Count, Sum: q.Sum, Weight: q.Weight}
		}
		r.Quantities[q.Name] = quantity
	}
	if colour, ok := meshio.ColourOf(e); ok {
		r.Colour, r.levels = colour.String(), colour
	}
	return r
}

// line is the result for people. What matters most comes first, as a narrow
// terminal cuts off the rest.
func (r meshResult) line(swatch bool) string {
	parts := []string{command.Printable(r.Node)}
	if r.Settled != nil {
		parts = append(parts, map[bool]string{true: "settled", false: "unsettled"}[*r.Settled])
	}
	if r.Nodes > 0 {
		parts = append(parts, english.Plural(r.Nodes, "node", ""))
	}
	if r.Colour != "" {
		if swatch {
			parts = append(parts, fmt.Sprintf("\x1b[48;2;%d;%d;%dm      \x1b[0m", r.levels[0], r.levels[1], r.levels[2]))
		}
		parts = append(parts, r.Colour)
	}
	if r.Truncated {
		parts = append(parts, "(too many quantities)")
	}
	if len(r.Quantities) == 0 {
		parts = append(parts, "no readings")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Quantities)) {
		q := r.Quantities[name]
		part := command.Printable(name) + " " + shortNumber(q.Mean)
		if q.meshTotals != nil && r.Colour == "" {
			part += fmt.Sprintf(" (%s to %s, of %d)", shortNumber(q.Min), shortNumber(q.Max), q.Count)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "  ")
}

// shortNumber has six significant digits, and no exponent.
func shortNumber(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 6, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

const (
	eraseLine = "\r\x1b[K"
	// A line that wrapped could not be erased, so the terminal is told to cut it.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// A meshScreen shows results, and is the log's writer. On a terminal it keeps the
// newest result on one line, below the log.
type meshScreen struct {
	out, log     io.Writer
	live, swatch bool

	mu     sync.Mutex
	line   string // what the terminal's last line shows
	closed bool
}

func newMeshScreen(cmd *cobra.Command) *meshScreen {
	return &meshScreen{
		out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), swatch: os.Getenv("NO_COLOR") == "",
		live: !command.WantsJSON(cmd) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb",
	}
}

func (s *meshScreen) show(r meshResult) error {
	if !s.live {
		return command.WriteJSON(s.out, r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.line = r.line(s.swatch)
	return s.draw()
}

func (s *meshScreen) draw() error {
	_, err := io.WriteString(s.out, eraseLine+wrapOff+s.line+wrapOn)
	return err
}

func (s *meshScreen) Write(entry []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.line != "" {
		_, _ = io.WriteString(s.out, eraseLine)
		defer func() { _ = s.draw() }()
	}
	return s.log.Write(entry)
}

// close leaves the last result on the terminal.
func (s *meshScreen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.line != "" {
		_, _ = io.WriteString(s.out, "\n")
	}
	s.line, s.closed = "", true
}

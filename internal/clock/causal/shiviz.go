package causal

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/synod/synod/internal/clock/logical"
)

// shiVizPattern is the first line of an export. The second, which would hold a pattern
// that separates runs, is blank.
const shiVizPattern = `(?<host>\S*) (?<clock>{.*})\n(?<event>.*)`

// WriteShiViz writes the first events, at most limit of them, as a file for the ShiViz
// viewer. Those that have no node are left out.
func (t *Trace) WriteShiViz(to io.Writer, limit int) error {
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	_, _ = w.WriteString(shiVizPattern + "\n\n")
	hosts := t.shiVizHosts()
	for _, r := range t.Events {
		if r.Node == "" {
			continue
		}
		if limit--; limit < 0 {
			break
		}
		var clock logical.Vector
		for node, count := range r.Clock.All() {
			clock.Raise(hosts[node], count)
		}
		_, _ = fmt.Fprintf(w, "%s %v\n%s\n", hosts[r.Node], clock, flatten(r.Describe(), ' '))
	}
	return w.Flush()
}

// shiVizHosts gives each node a name of its own that has no white space.
func (t *Trace) shiVizHosts() map[string]string {
	hosts, taken := map[string]string{}, map[string]bool{}
	for _, node := range t.Nodes() {
		host := flatten(node, '_')
		for taken[host] || host != node && t.byNode[host] != nil {
			host += "_"
		}
		hosts[node], taken[host] = host, true
	}
	return hosts
}

// flatten replaces white space, and whatever cannot be printed.
func flatten(text string, with rune) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || !unicode.IsPrint(r) {
			return with
		}
		return r
	}, text)
}

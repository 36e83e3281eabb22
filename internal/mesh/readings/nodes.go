package readings

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/synod/synod/internal/base/lists"
)

// A nodeIndex finds the topology's nodes by the names in trimmed cells.
type nodeIndex struct {
	names   []string
	numbers map[string]int // by name, and by look where that is no name
}

// look is equal for names that differ only in their spaces, or in how their accents are encoded.
func look(name string) string { return norm.NFC.String(strings.Join(strings.Fields(name), " ")) }

func indexNodes(names []string) nodeIndex {
	numbers := make(map[string]int, len(names))
	for i, name := range slices.Backward(names) {
		numbers[look(name)] = i
	}
	for i, name := range names {
		numbers[name] = i
	}
	delete(numbers, "")
	return nodeIndex{names, numbers}
}

func (x nodeIndex) number(name string) (node int, ok bool) {
	if node, ok = x.numbers[name]; !ok {
		node, ok = x.numbers[look(name)]
	}
	return node, ok
}

func (x nodeIndex) has(name string) bool {
	_, ok := x.number(name)
	return ok
}

// find returns the node that a row's first cell names.
func (x nodeIndex) find(cells []string) (int, error) {
	name := cells[0]
	if i, ok := x.number(name); ok {
		return i, nil
	}
	if at := slices.IndexFunc(cells, func(cell string) bool { return x.has(cell) && !looksLikeReading(cell) }); at >= 0 {
		return 0, fmt.Errorf("node %.40q is in column %d; move the nodes' names to the first column", cells[at], at+1)
	}
	if name == "" {
		return 0, fmt.Errorf("the first cell is empty; it should name a node: %s", some(x.names))
	}
	for _, known := range x.names {
		if strings.EqualFold(known, name) {
			return 0, fmt.Errorf("the topology has no node %.40q; did you mean %.40q?", name, known)
		}
	}
	return 0, fmt.Errorf("the topology has no node %.40q; it has %s", name, some(x.names))
}

// some lists the first few names.
func some(names []string) string {
	const few = 5
	quoted := lists.Map(names[:min(few, len(names))], func(name string) string { return fmt.Sprintf("%.40q", name) })
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-few)
	}
	return strings.Join(quoted, ", ")
}

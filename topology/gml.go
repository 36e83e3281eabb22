package topology

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"strconv"
	"strings"
)

// ReadGML reads one graph in the Graph Modelling Language. A node's name is its
// label, or its id if it has none. Nodes that share a label are named "label#id".
func ReadGML(r io.Reader) (*Graph, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	m := gmlReader{gmlScanner: gmlScanner{text: text}}
	if err := m.list(m.topLevel); err != nil {
		return nil, err
	}
	if m.graph == nil {
		return nil, errors.New("the file holds no graph")
	}
	numbers, err := m.addNodes()
	if err != nil {
		return nil, err
	}
	for _, edge := range m.edges {
		if err := m.addEdge(edge.attrs, numbers); err != nil {
			return nil, errorAt(text, edge.at, err)
		}
	}
	return m.graph.finish()
}

// A gmlReader gathers all records first, since an edge may come before its nodes.
type gmlReader struct {
	gmlScanner
	graph        *Graph
	nodes, edges []gmlRecord
}

type gmlRecord struct {
	attrs
	at int
}

func (m *gmlReader) topLevel(p gmlPair) error {
	if p.key != "graph" || !p.isList {
		return nil
	}
	if m.graph != nil {
		return errorAt(m.text, p.at, errors.New("a second graph begins; a file holds one graph"))
	}
	m.graph = newGraph(false)
	return m.list(m.inGraph)
}

func (m *gmlReader) inGraph(p gmlPair) error {
	switch p.key {
	case "directed":
		m.graph.directed = p.value == "1"
	case "node":
		return m.record(p, &m.nodes, maxNodes, errNodes)
	case "edge":
		return m.record(p, &m.edges, maxLinks, errLinks)
	}
	return nil
}

func (m *gmlReader) record(p gmlPair, records *[]gmlRecord, limit int, tooMany error) error {
	switch {
	case !p.isList:
		return errorAt(m.text, p.at, fmt.Errorf(`%s must be followed by "["`, p.key))
	case len(*records) == limit:
		return errorAt(m.text, p.at, tooMany)
	}
	var fields attrs
	err := m.list(func(field gmlPair) error {
		switch repeat := fields.index(field.key) >= 0; {
		case field.isList:
		case repeat && (field.key == "id" || field.key == "source" || field.key == "target"):
			return errorAt(m.text, field.at, fmt.Errorf("this %s has a second %s", p.key, field.key))
		case repeat: // as GML writes an array, of which the first value stands
		case len(fields) == maxAttrs:
			return errorAt(m.text, field.at, errAttrs)
		default:
			fields = append(fields, field.attr)
		}
		return nil
	})
	*records = append(*records, gmlRecord{fields, p.at})
	return err
}

// addNodes returns the number of the node with each id.
func (m *gmlReader) addNodes() (map[string]int, error) {
	label := func(node gmlRecord) string { return cmp.Or(node.get("label"), node.get("id")) }
	uses := map[string]int{}
	for _, node := range m.nodes {
		uses[label(node)]++
	}
	numbers := map[string]int{}
	for _, node := range m.nodes {
		id, name := node.get("id"), label(node)
		if uses[name] > 1 {
			name += "#" + id
		}
		_, idTaken := numbers[id]
		_, nameTaken := m.graph.Index(name)
		var err error
		switch {
		case id == "":
			err = errors.New("this node has no id")
		case idTaken:
			err = fmt.Errorf("a second node has the id %.40q", id)
		case nameTaken:
			err = fmt.Errorf("a second node would be named %.40q; change its label", name)
		default:
			numbers[id], err = m.graph.addNode(name, node.attrs)
		}
		if err != nil {
			return nil, errorAt(m.text, node.at, err)
		}
	}
	return numbers, nil
}

func (m *gmlReader) addEdge(edge attrs, numbers map[string]int) error {
	var ends [2]int
	for i, key := range []string{"source", "target"} {
		id := edge.get(key)
		node, known := numbers[id]
		switch {
		case id == "":
			return fmt.Errorf("this edge has no %s", key)
		case !known:
			return fmt.Errorf("this edge's %s is %.40q, which is the id of no node", key, id)
		}
		ends[i] = node
	}
	return m.graph.addLink(ends[0], ends[1], edge)
}

// A gmlScanner reads GML's syntax: a list is a series of keys and values, and a value
// is a number, a quoted string or a list in brackets.
type gmlScanner struct {
	text string
	at   int
	open []int // where the key of each open list is
}

// A gmlPair is a key with its value. If that is a list, the scanner is at its start.
type gmlPair struct {
	attr
	isList bool
	at     int
}

// token returns the next token and its offset, or "" at the end.
func (s *gmlScanner) token() (string, int, error) {
	rest := strings.TrimLeft(s.text[s.at:], " \t\n\u00a0")
	for strings.HasPrefix(rest, "#") {
		_, rest, _ = strings.Cut(rest, "\n")
		rest = strings.TrimLeft(rest, " \t\n\u00a0")
	}
	start, n := len(s.text)-len(rest), 1
	switch {
	case rest == "":
		n = 0
	case rest[0] == '"':
		if n = strings.IndexByte(rest[1:], '"') + 2; n < 2 {
			return "", start, errorAt(s.text, start, errors.New("this string is never closed"))
		}
	case rest[0] != '[' && rest[0] != ']':
		if n = strings.IndexAny(rest, " \t\n\u00a0[]\""); n < 0 {
			n = len(rest)
		}
	}
	s.at = start + n
	return rest[:n], start, nil
}

// list calls visit for each pair up to the end of the current list, or of the file.
// It skips a nested list that visit has not read.
func (s *gmlScanner) list(visit func(gmlPair) error) error {
	for depth := len(s.open); ; {
		key, at, err := s.token()
		switch {
		case err != nil:
			return err
		case key == "" && depth == 0:
			return nil
		case key == "":
			return errorAt(s.text, s.open[depth-1], errors.New(`this "[" is never closed`))
		case key == "]" && depth > 0:
			s.open = s.open[:depth-1]
			return nil
		}
		pair, err := s.pair(key, at)
		if err == nil {
			err = visit(pair)
		}
		if err == nil && len(s.open) > depth {
			err = s.list(func(gmlPair) error { return nil })
		}
		if err != nil {
			return err
		}
	}
}

// pair reads the value of a key.
func (s *gmlScanner) pair(key string, at int) (gmlPair, error) {
	if !isWordByte(key[0]) || isDigit(key[0]) {
		return gmlPair{}, errorAt(s.text, at, fmt.Errorf("unexpected %.40q; expected a key", key))
	}
	value, _, err := s.token()
	switch {
	case err != nil:
	case value == "" || value == "]":
		err = errorAt(s.text, at, fmt.Errorf("%.40q has no value", key))
	case value == "[":
		if s.open = append(s.open, at); len(s.open) > maxNesting {
			err = errorAt(s.text, at, errNesting)
		}
		return gmlPair{attr: attr{key: key}, isList: true, at: at}, err
	case value[0] == '"':
		value = html.UnescapeString(value[1 : len(value)-1])
	case !isGMLNumber(value):
		err = errorAt(s.text, at, fmt.Errorf("the value of %.40q is %.40q; expected a number, a quoted string or a list", key, value))
	}
	return gmlPair{attr: attr{key, value}, at: at}, err
}

func isGMLNumber(s string) bool {
	_, err := strconv.ParseFloat(s, 64)
	return !errors.Is(err, strconv.ErrSyntax)
}

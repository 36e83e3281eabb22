package topology

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrShape is wrapped by the error of [Load] for a shape that is unknown, malformed
// or too large.
var ErrShape = errors.New("bad shape")

// A shape has nodes in rows. All but the grid have one row.
type shape struct {
	hasRows bool
	// join calls link for each link between node i of n and an earlier one.
	join func(i, n, width int, link func(from, to int))
}

var shapes = map[string]shape{
	"line": {join: func(i, _, _ int, link func(int, int)) { link(i-1, i) }},
	"star": {join: func(i, _, _ int, link func(int, int)) { link(0, i) }},
	"tree": {join: func(i, _, _ int, link func(int, int)) { link((i-1)/2, i) }},
	"ring": {join: func(i, n, _ int, link func(int, int)) {
		link(i-1, i)
		if i == n-1 && n > 2 {
			link(i, 0)
		}
	}},
	"full": {join: func(i, _, _ int, link func(int, int)) {
		for earlier := range i {
			link(earlier, i)
		}
	}},
	"grid": {hasRows: true, join: func(i, _, width int, link func(int, int)) {
		if i >= width {
			link(i-width, i)
		}
		if i%width > 0 {
			link(i-1, i)
		}
	}},
}

func (s shape) generate(size string) (*Graph, error) {
	width, height, err := s.measure(size)
	if err != nil {
		return nil, err
	}
	g, n := newGraph(false), width*height
	link := func(from, to int) { err = cmp.Or(err, g.addLink(from, to, nil)) }
	for i := 0; i < n && err == nil; i++ {
		if _, err = g.addNode(strconv.Itoa(i), nil); i > 0 {
			s.join(i, n, width, link)
		}
	}
	if err != nil {
		return nil, err
	}
	return g.finish()
}

func (s shape) measure(size string) (width, height int, err error) {
	across, down := size, "1"
	if s.hasRows {
		var found bool
		if across, down, found = strings.Cut(strings.ToLower(size), "x"); !found {
			return 0, 0, errors.New("want a width and a height, as in grid:8x4")
		}
	}
	width, badWidth := parseLength(across)
	height, badHeight := parseLength(down)
	if err = cmp.Or(badWidth, badHeight); err == nil && width > maxNodes/height {
		err = errNodes
	}
	return width, height, err
}

func parseLength(s string) (int, error) {
	n, _ := strconv.Atoi(s) // 0 if it is no number, and the nearest int if it is out of range
	if n < 1 {
		return 0, fmt.Errorf("want a whole number from 1, not %q", s)
	}
	return n, nil
}

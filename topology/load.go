package topology

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/synod/synod/internal/base/textfile"
)

// Load returns the graph that spec names: a GML file if it ends in ".gml", one of
// the shapes below, or else a DOT file. The nodes of a shape are named "0", "1", ...
//
//	line:N    each node is linked to the next
//	ring:N    a line whose ends are linked
//	star:N    node 0 is linked to the N-1 others
//	full:N    every two nodes are linked
//	tree:N    a binary tree, in which the parent of node i is (i-1)/2
//	grid:WxH  H rows of W nodes, numbered row by row
func Load(spec string) (*Graph, error) {
	kind, size, hasColon := strings.Cut(spec, ":")
	if shape, ok := shapes[strings.ToLower(kind)]; ok && hasColon {
		g, err := shape.generate(size)
		if err != nil {
			return nil, fmt.Errorf("%w %q: %w", ErrShape, spec, err)
		}
		return g, nil
	}
	file, err := os.Open(spec)
	if errors.Is(err, fs.ErrNotExist) && hasColon && !strings.ContainsAny(spec, `./\`) {
		return nil, fmt.Errorf("%w %q: want a file, or line:N, ring:N, star:N, full:N, tree:N or grid:WxH", ErrShape, spec)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it was only read
	read := ReadDOT
	if strings.EqualFold(filepath.Ext(spec), ".gml") {
		read = ReadGML
	}
	g, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec, err)
	}
	return g, nil
}

func readText(r io.Reader) (string, error) { return textfile.Read(r, maxFileBytes) }

// errorAt reports err at the line of text that holds the byte at offset.
func errorAt(text string, offset int, err error) error {
	return fmt.Errorf("line %d: %w", 1+strings.Count(text[:offset], "\n"), err)
}

// Input beyond any of these limits is refused.
const (
	maxFileBytes = 16 << 20
	maxNodes     = 100_000
	maxLinks     = 500_000
	maxNesting   = 64  // of DOT's braces and GML's brackets
	maxAttrs     = 100 // of one node or link
	// maxTokens bounds the syntax tree of a DOT file, which is built whole.
	maxTokens = 4_000_000
	// maxExpansion bounds what a short DOT file can make of its defaults and subgraphs.
	maxExpansion = 5_000_000
)

var (
	errNodes     = fmt.Errorf("more nodes than the limit of %d", maxNodes)
	errLinks     = fmt.Errorf("more links than the limit of %d", maxLinks)
	errNesting   = fmt.Errorf("nested deeper than the limit of %d levels", maxNesting)
	errAttrs     = fmt.Errorf("a node or link has more attributes than the limit of %d", maxAttrs)
	errTokens    = fmt.Errorf("more names and symbols than the limit of %d", maxTokens)
	errExpansion = fmt.Errorf("attributes and subgraphs expand to more than the limit of %d items", maxExpansion)
)

package topologycmd

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/topology"
)

// Help says what a topology may be, for each command that takes one.
const Help = `A topology is a DOT file, a GML file whose name ends in .gml, or one of the shapes
line:N, ring:N, star:N, full:N, tree:N and grid:WxH, whose nodes are named 0, 1, ...`

// New returns the command topology.
func New() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:     "topology",
		Short:   "Look at a network drawn in DOT or GML, or wire nodes into one",
		Example: "  synod topology show ring:5",
	}, "a command, such as show or serve", newServe(), newShow())
}

func newShow() *cobra.Command {
	return &cobra.Command{
		Use:   "show TOPOLOGY",
		Short: "Show a network's size, diameter, degrees and single points of failure",
		Long:  "Show a network's size, diameter, degrees and single points of failure.\n\n" + Help,
		Example: `  synod topology show grid:4x3
  synod topology show sensors.dot --json`,
		Args: command.Takes(1, 1, "one file or shape"),
		RunE: func(cmd *cobra.Command, args []string) error {
			g, err := Open(args[0])
			if err != nil {
				return err
			}
			return command.Show(cmd, describeTopology(g))
		},
	}
}

// Open loads a file or a shape. A bad shape is a mistake in the command line.
func Open(spec string) (*topology.Graph, error) {
	g, err := topology.Load(spec)
	if errors.Is(err, topology.ErrShape) {
		return nil, command.Usagef("%v", err)
	}
	return g, err
}

type topologyReport struct {
	Nodes         []string       `json:"nodes"`
	Links         [][2]string    `json:"links"`
	Directed      bool           `json:"directed"`
	Parts         [][]string     `json:"parts"`
	Diameter      int            `json:"diameter"`
	DiameterExact bool           `json:"diameter_exact"`
	Degrees       map[string]int `json:"degrees"`
	CutNodes      []string       `json:"cut_nodes"`
	Bridges       [][2]string    `json:"bridges"`
}

func describeTopology(g *topology.Graph) topologyReport {
	r := topologyReport{
		Nodes: g.Names(), Links: linkNames(g, g.Links()), Directed: g.Directed(), Degrees: map[string]int{},
		CutNodes: NodeNames(g, g.CutNodes()), Bridges: linkNames(g, g.Bridges()),
	}
	r.Diameter, r.DiameterExact = g.Diameter()
	for _, part := range g.Parts() {
		r.Parts = append(r.Parts, NodeNames(g, part))
	}
	for node, name := range r.Nodes {
		r.Degrees[name] = len(g.Neighbours(node))
	}
	return r
}

// NodeNames returns the names of some of a graph's nodes.
func NodeNames(g *topology.Graph, nodes []int) []string { return lists.Map(nodes, g.Name) }

func linkNames(g *topology.Graph, links []topology.Link) [][2]string {
	return lists.Map(links, func(l topology.Link) [2]string { return [2]string{g.Name(l.From), g.Name(l.To)} })
}

func (r topologyReport) Text() string {
	diameter, parts := command.CountOf(r.Diameter, "hop"), "1, connected"
	if !r.DiameterExact {
		diameter = "at least " + diameter
	}
	if len(r.Parts) > 1 {
		diameter, parts = diameter+", within a part", fmt.Sprintf("%d, disconnected", len(r.Parts))
	}
	bridges := lists.Map(r.Bridges, func(ends [2]string) string { return ends[0] + " -- " + ends[1] })
	text := command.Aligned([][]string{
		{"nodes", fmt.Sprint(len(r.Nodes))}, {"links", fmt.Sprint(len(r.Links))}, {"parts", parts},
		{"diameter", diameter}, {"cut nodes", command.Counted(r.CutNodes)}, {"bridges", command.Counted(bridges)},
	})
	if len(r.Parts) > 1 {
		rows := [][]string{{"PART", "NODES"}}
		for i, part := range r.Parts {
			rows = append(rows, []string{fmt.Sprint(i + 1), command.Counted(part)})
		}
		text += "\n" + command.ShortTable(rows, command.MostListed)
	}
	return text + "\n" + r.degreeTable()
}

func (r topologyReport) degreeTable() string {
	byDegree := map[int][]string{}
	for _, name := range r.Nodes {
		byDegree[r.Degrees[name]] = append(byDegree[r.Degrees[name]], name)
	}
	rows := [][]string{{"DEGREE", "NODES"}}
	for _, degree := range slices.Sorted(maps.Keys(byDegree)) {
		rows = append(rows, []string{fmt.Sprint(degree), command.Counted(byDegree[degree])})
	}
	return command.Aligned(rows)
}

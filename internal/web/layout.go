package web

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"

	"github.com/synod/synod/internal/base/lists"
)

const (
	// movesPerPair and maxMoves bound the work of a layout.
	movesPerPair = 40
	maxMoves     = 4_000_000
)

// A drawing is a graph with a place for each node. Its top left corner is at 0, 0, and
// a link is about 1 long.
type drawing struct {
	Nodes []place  `json:"nodes"`
	Links [][2]int `json:"links"`
}

type place struct {
	Name string  `json:"name"`
	X    float64 `json:"x"`
	Y    float64 `json:"y"`
}

func newDrawing(names []string, links [][2]int, points []complex128) drawing {
	left, top := math.Inf(1), math.Inf(1)
	for _, p := range points {
		left, top = min(left, real(p)), min(top, imag(p))
	}
	d := drawing{Links: append([][2]int{}, links...)}
	for i, p := range points {
		d.Nodes = append(d.Nodes, place{legible(names[i]), math.Round((real(p)-left)*1000) / 1000, math.Round((imag(p)-top)*1000) / 1000})
	}
	return d
}

// circle puts the first of n points at the top, and the rest clockwise.
func circle(n int) []complex128 {
	points := make([]complex128, n)
	radius := 0.5 / math.Sin(math.Pi/float64(max(n, 2)))
	for i := range points {
		points[i] = cmplx.Rect(radius, 2*math.Pi*float64(i)/float64(n)-math.Pi/2)
	}
	return points
}

// spread places nodes so that their distances are close to their distances in hops.
// It moves one pair at a time, by less and less: see Zheng, Pawar and Goodman, "Graph
// drawing by stochastic gradient descent". The same graph always gets the same places.
func spread(n int, links [][2]int) []complex128 {
	if n < 3 || len(links) == 0 || len(links) == n*(n-1)/2 {
		return circle(n)
	}
	hops, widest := distances(n, links)
	if end := slices.Index(hops, uint16(n-1)); end >= 0 && len(links) == n-1 { // a line, which would only wobble
		return lists.Map(hops[end/n*n:][:n], func(h uint16) complex128 { return complex(float64(h), 0) })
	}
	random := rand.New(rand.NewPCG(1, 1))
	points := make([]complex128, n)
	for i := range points {
		points[i] = complex(random.Float64(), random.Float64())
	}
	moves := min(movesPerPair*(n*n+100), maxMoves)
	step := widest * widest
	cooling := math.Pow(0.001/step, 1/float64(moves))
	for move := range moves {
		a, b := random.IntN(n), random.IntN(n)
		if move%8 == 0 { // in a large graph, neighbours would hardly ever be drawn
			link := links[random.IntN(len(links))]
			a, b = link[0], link[1]
		}
		want, gap := float64(hops[a*n+b]), points[a]-points[b]
		if have := length(gap); have > 0 {
			shift := gap * complex(min(step/(want*want), 1)*(have-want)/(2*have), 0)
			points[a], points[b] = points[a]-shift, points[b]+shift
		}
		step *= cooling
	}
	polish(points, hops)
	straighten(points, links)
	return points
}

// polish takes out the jitter that random moves leave. It puts each node in turn where
// all the others, the nearest most of all, would have it.
func polish(points []complex128, hops []uint16) {
	n := len(points)
	for range min(movesPerPair, 2*maxMoves/(n*n)) {
		for a := range points {
			var sum complex128
			var weights float64
			for b, other := range points {
				want, gap := float64(hops[a*n+b]), points[a]-other
				if have := length(gap); have > 0 {
					sum += (other + gap*complex(want/have, 0)) * complex(1/(want*want), 0)
					weights += 1 / (want * want)
				}
			}
			points[a] = sum * complex(1/weights, 0)
		}
	}
}

// length is cmplx.Abs, without its costly care for overflow.
func length(z complex128) float64 { return math.Sqrt(real(z)*real(z) + imag(z)*imag(z)) }

// distances returns the hops between each two nodes, and the most of them. Nodes that
// nothing joins count as a little further apart than any others.
func distances(n int, links [][2]int) (hops []uint16, widest float64) {
	neighbours := make([][]int, n)
	for _, l := range links {
		neighbours[l[0]], neighbours[l[1]] = append(neighbours[l[0]], l[1]), append(neighbours[l[1]], l[0])
	}
	const apart = math.MaxUint16
	hops = slices.Repeat([]uint16{apart}, n*n)
	var most uint16
	var queue []int
	for from := range n {
		row := hops[from*n:][:n]
		row[from], queue = 0, append(queue[:0], from)
		for next := 0; next < len(queue) && len(queue) < n; next++ {
			for _, to := range neighbours[queue[next]] {
				if row[to] == apart {
					row[to], queue = row[queue[next]]+1, append(queue, to)
					most = max(most, row[to])
				}
			}
		}
	}
	for i, h := range hops {
		hops[i] = min(h, most+1)
	}
	return hops, float64(most + 1)
}

// straighten turns a drawing so that its links run across and down, if they tend to
// meet at right angles. Either way it ends up wider than it is tall.
func straighten(points []complex128, links [][2]int) {
	var square complex128 // quadrupling an angle makes all four directions one
	for _, l := range links {
		square += cmplx.Rect(1, 4*cmplx.Phase(points[l[0]]-points[l[1]]))
	}
	angle := longAxis(points)
	if cmplx.Abs(square) > float64(len(links))/2 {
		grain := cmplx.Phase(square) / 4
		angle = grain + math.Round((angle-grain)/(math.Pi/2))*math.Pi/2
	}
	for i := range points {
		points[i] *= cmplx.Rect(1, -angle)
	}
	first, last := points[0], points[len(points)-1]
	for i, p := range points { // the first node goes towards the top left
		points[i] = complex(real(p)*math.Copysign(1, real(last-first)), imag(p)*math.Copysign(1, imag(last-first)))
	}
}

func longAxis(points []complex128) float64 {
	var centre, moment complex128
	for _, p := range points {
		centre += p / complex(float64(len(points)), 0)
	}
	for _, p := range points {
		moment += (p - centre) * (p - centre)
	}
	return cmplx.Phase(moment) / 2
}

package topology

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"
)

// sketch writes a graph as "a b[k=v] | a>b[k=v]".
func sketch(g *Graph) string {
	list := func(a attrs) (s string) {
		for _, at := range a {
			s += fmt.Sprintf("[%s=%s]", at.key, at.value)
		}
		return s
	}
	var words []string
	for node, name := range g.Names() {
		words = append(words, name+list(g.attrs[node]))
	}
	words = append(words, "|")
	for _, l := range g.Links() {
		words = append(words, g.Name(l.From)+">"+g.Name(l.To)+list(l.attrs))
	}
	return strings.Join(words, " ")
}

func mustDOT(t *testing.T, text string) *Graph {
	t.Helper()
	g, err := ReadDOT(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return g
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got the error %v, want %q", input, err, want)
	}
}

var dotCases = map[string]string{
	`graph { a }`:                                        "a |",
	`graph { a -- b -- c [label=x] }`:                    "a b c | a>b[label=x] b>c[label=x]",
	`graph{a--b;b--a;a--a}`:                              "a b | a>b b>a a>a",
	`graph { -1 -- .5 -- 2.--3 }`:                        "-1 .5 2. 3 | -1>.5 .5>2. 2.>3",
	`DiGraph "g" { a:out:n -> b:s }`:                     "a b | a>b",
	`digraph { {a b} -> {d c d} -> e }`:                  "a b d c e | a>d a>c b>d b>c d>e c>e",
	`digraph { a -> { b -> c { d } } }`:                  "a b c d | b>c a>b a>c a>d",
	`digraph { a -> {} -> b }`:                           "a b |",
	`digraph { a -> {b, c} }`:                            "a b c | a>b a>c",
	`digraph { a, b -> c, d:n [x=1, y=2] }`:              "a b c d | a>c[x=1][y=2] a>d[x=1][y=2] b>c[x=1][y=2] b>d[x=1][y=2]",
	`graph { a, "b" [x=1] }`:                             "a[x=1] b[x=1] |",
	`graph { "a" -- a -- <a> }`:                          "a | a>a a>a",
	`graph { "say \"{\"" -- "c:\\" }`:                    `say "{" c:\\ | say "{">c:\\`,
	`graph { "a" + /* + */ "b" -- "c\` + "\nd\" }":       "ab cd | ab>cd",
	`graph { a [label=<<b>"x</b>>] é -- 東京 }`:            `a[label=<b>"x</b>] é 東京 | é>東京`,
	"# 1\ngraph { /** { **/ a // -> \n \"#//\" } // end": "a #// |",
	"graph {\u00a0a\u00a0--\u00a0b }":                    "a b | a>b",
	`graph { label=x; graph [y=1]; a [x=1][x=2; z=3] }`:  "a[x=2][z=3] |",

	// Defaults reach what appears later, within their subgraph.
	`graph { a; node [x=1]; a; b; { node [x=2]; b; c } d }`:                 "a b[x=1] c[x=2] d[x=1] |",
	`graph { edge [x=1]; a -- b [y=2]; { edge [x=3]; a -- b } a -- b }`:     "a b | a>b[x=1][y=2] a>b[x=3] a>b[x=1]",
	`graph { subgraph s { node [x=1]; a } node [y=2]; subgraph "s" { b } }`: "a[x=1] b[y=2][x=1] |",
	`graph { subgraph s { a } b; c -- subgraph s { d } }`:                   "a b c d | c>a c>d",

	`strict graph { a -- b [x=1]; edge [z=3]; b -- a [y=2] }`: "a b | a>b[x=1][y=2]",
	`strict digraph { a -> b; b -> a; a -> b }`:               "a b | a>b b>a",
}

func TestDOT(t *testing.T) {
	for text, want := range dotCases {
		if got := sketch(mustDOT(t, text)); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestDOTAsEditorsSaveIt(t *testing.T) {
	const clean = "graph { // é\n\"a\\\nb\" -- é\n}\n"
	windows := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(windows)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{clean, windows, string(wide), strings.ReplaceAll(clean, "\n", "\r")} {
		if got := sketch(mustDOT(t, text)); got != "ab é | ab>é" {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestDOTErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                                         "no graph",
		"/* */":                                    "no graph",
		"graph {}":                                 "no nodes",
		"a -- b":                                   `line 1:1: error: expected one of strict, graphx or digraph; got: "a"`,
		"graph {\n/*\n*/ a -- ;\n}":                `line 3:7: error: expected one of "{", subgraph or id; got: ";"`,
		"graph {\n\"a\"\n+\n\"b\"\n[x]}":           `line 5:3: error: expected "="; got: "]"`,
		"graph {\na @ b }":                         `line 2:3: error: expected`,
		"graph {\na [x=1], b }":                    `line 2:8: error: expected`,
		"graph {\na -> b }":                        `line 2: a graph's edges`,
		"digraph {\r\n\r\na -- b }":                `line 3: a digraph's edges`,
		"graph {\n{\na -- b\n":                     `line 2: this "{" is never closed`,
		"graph {\n\"a -- b\n}":                     "line 2: this string is never closed",
		"graph {\n<a -- b\n}":                      `line 2: this "<" is never closed`,
		"graph {\n\"a\"\n /* b\n}":                 "line 3: this comment is never closed",
		"graph {\n\n/* b\n}":                       "line 3: this comment is never closed",
		"graph {\n\"a\" + b }":                     `line 2: "+" must be followed`,
		"graph { a }\ngraph { b }":                 "line 2: text follows",
		"graph {\n10.0.0.1 -- b }":                 "line 2: 10.0.0.1 must be in double quotes",
		"graph {\n2b }":                            "line 2: 2b must be in double quotes",
		"graph {\nsensor-1 -- b }":                 "line 2: sensor-... must be in double quotes",
		"graph {\na [addr=127.0.0.1:7000] }":       "line 2: 127.0.0.1 must be in double quotes",
		"graph {\n\"\xe9\" }":                      "line 2 is not UTF-8",
		"graph {\na -- " + comma + " -- b }":       "line 2: unexpected control character",
		"graph {\n\u201ca\u201d -- \u201cb\u201d}": "line 2: \u201ca\u201d has typographic quotes",
	} {
		_, err := ReadDOT(strings.NewReader(text))
		wantError(t, text, err, want)
	}
}

// numbered repeats a format with the numbers from 0 to n-1.
func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func TestDOTLimits(t *testing.T) {
	nested := func(depth int) string { return "graph" + strings.Repeat("{", depth) + "a" + strings.Repeat("}", depth) }
	mustDOT(t, nested(maxNesting))
	crowd := "{" + numbered("n%d ", 3000) + "}"
	for _, c := range []struct {
		text string
		want error
	}{
		{nested(maxNesting + 1), errNesting},
		{nested(1_000_000), errNesting},
		{"graph {" + numbered("n%d ", maxNodes+1) + "}", errNodes},
		{"graph { a" + strings.Repeat("--a", maxLinks+1) + "}", errLinks},
		{"graph {" + strings.Repeat("a;", maxTokens/2) + "}", errTokens},
		{"graph {" + crowd + "--" + crowd + "}", errLinks},
		{"graph { a [" + numbered("k%d=1 ", maxAttrs+1) + "] }", errAttrs},
		{"graph { subgraph s" + crowd + strings.Repeat("subgraph s {} -- {} ", 2000) + "}", errExpansion},
	} {
		_, err := ReadDOT(strings.NewReader(c.text))
		wantError(t, c.text, err, c.want.Error())
	}
}

func FuzzReadDOT(f *testing.F) {
	for text := range dotCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := ReadDOT(strings.NewReader(text)); err == nil {
			checkNames(t, g)
		}
	})
}

func checkNames(t *testing.T, g *Graph) {
	for node, name := range g.Names() {
		if found, ok := g.Index(name); !ok || found != node {
			t.Errorf("node %d is named %q, which finds node %d", node, name, found)
		}
	}
}

package readings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

var nodes = []string{"a", "b", "Hall; east"}

// sketch writes what a file gives on one line: each node's readings, or the error.
func sketch(text, weights string) string {
	table, err := Read(strings.NewReader(text), nodes, weights)
	if err != nil {
		return err.Error()
	}
	var words []string
	for node, list := range table.Readings {
		for _, r := range list {
			words = append(words, strings.TrimSuffix(fmt.Sprintf("%d.%s=%v*%v", node, r.Name, r.Value, r.Weight), "*0"))
		}
	}
	return strings.Join(words, " ")
}

var savedForms = map[string]string{
	"clean":             "node,t,h\na,21.5,40\nb,-3.125,1200\n",
	"Windows":           "\ufeffnode,t,h\r\na,21.5,40\r\nb,-3.125,1200",
	"decimal commas":    "node;t;h\na;21,5;40\nb;-3,125;1200\n",
	"semicolons":        "node;t;h\na;21.5;40\nb;-3.125;1200\n",
	"quoted commas":     "node,t,h\na,\"21,5\",40\nb,\"-3,125\",1200\n",
	"tabs":              "node\tt\th\na\t21,5\t40\nb\t-3,125\t1200\n",
	"separator line":    "sep=;\nnode;t;h\na;21,5;40\nb;-3,125;1200\n",
	"blank rows":        "\n,,\nnode,t,h\n\na,21.5,40\n , ,\nb,-3.125,1200\n,,\n",
	"title":             "Lab, March;;\nnode;t;h\na;21,5;40\nb;-3,125;1200\n",
	"title of two":      "Lab, March\nnode,t,h\na,21.5,40\nb,-3.125,1200\n",
	"titles set off":    "Lab\nExported,2024-03-01,by hand\n,,\nnode,t,h\na,21.5,40\nb,-3.125,1200\n",
	"padding":           " node , t ,h \n a\u00a0, \"21.5\", 40 \nb,\t-3.125 ,1200\n",
	"empty columns":     ",t,,h,\na,21.5,,40,\nb,-3.125,,1200,,\n",
	"a margin":          ";;;;\n;;node;t;h\n;;a;21,5;40\n;;b;-3,125;1200\n",
	"other spellings":   "node,t,h\nb,−3.125,1.2E+03\na,+21.50,040\n",
	"a row of no value": "node,t,h\nHall; east,,\na,21.5,40\nb,-3.125,1200\n",
}

func TestFormsGiveTheSameReadings(t *testing.T) {
	for name, text := range savedForms {
		if got := sketch(text, ""); got != "0.t=21.5 0.h=40 1.t=-3.125 1.h=1200" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestReadingsAndErrors(t *testing.T) {
	for text, want := range map[string]string{
		"node,t,h\na,,0\nb,2":       "0.h=0 1.t=2",
		"node\tt\th\na\t\t0\nb\t2":  "0.h=0 1.t=2",
		"node,2024\na,1":            "0.2024=1",
		"node,t\na,1.234":           "0.t=1.234",
		"node;t\na;1,234":           "0.t=1.234",
		"node;t\na;1.2340\nb;2.345": "0.t=1.234 1.t=2.345",

		"":                             "no row has two cells",
		"node t\na 1":                  "no row has two cells",
		"a,1\nb,2":                     `row 1: this holds the readings of node "a"`,
		"1.8E+01,19,19\n20,21,22":      "row 1: this holds only numbers",
		"node,t":                       `row 1: column "t" has no readings`,
		"node,t,t\na,1,2":              `row 1: two columns are named "t"`,
		"node,\x1b[2J\na,1":            "row 1: the name of quantity",
		"node,t\n\nc,1\na,2":           `row 3: the topology has no node "c"; it has "a", "b"`,
		"node,t\nc,n/a\na,2":           `row 2: the topology has no node "c"`,
		"node,t\n\nc,n/a\na,2":         `row 3: the topology has no node "c"`,
		"node,t\n\nc,NaN\na,2":         `row 3: the topology has no node "c"`,
		"node,t\nA,1":                  `row 2: the topology has no node "A"; did you mean "a"?`,
		"node,t\na,1\n,2":              "row 3: the first cell is empty",
		"t,node\n1,a":                  `row 2: node "a" is in column 2; move`,
		"node,t\na,1\na,2":             `row 3: node "a" has its readings in row 2 already`,
		"node,t\na,21,5":               `row 2: "5" is in column 3, which has no name`,
		"node,t\na,\"1\nb,2":           "row 2: extraneous or missing \"",
		"node,t\na,NaN":                `row 2: column "t": "NaN" is not a number`,
		"node,t\na,-Inf":               `row 2: column "t": "-Inf" is not a number`,
		"node,t\na,21 °C":              `row 2: column "t": "21 °C" is not a number`,
		"node,t\na,1e13":               `row 2: column "t": 1e+13 is out of range`,
		"node,t\na,1e999":              `row 2: column "t": "1e999" is out of range`,
		"node,t\na,\"1,234\"":          `row 2: column "t": "1,234" could be a fraction`,
		"node;t\na;1.234":              `row 2: column "t": "1.234" could be a fraction`,
		"node;t\na;1.234,5":            `row 2: column "t": "1.234,5" has thousands separators`,
		"node;t;h\na;1,5;2.5\nb;1,234": `row 3: column "t": "1,234" could be a fraction`,
		"node,t\na,1\n\xe9,2":          "line 3 is not UTF-8",
	} {
		if got := sketch(text, ""); got != want && (strings.Contains(want, "=") || !strings.HasPrefix(got, want)) {
			t.Errorf("%q\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestNamesThatLookAlikeMatchUnlessBothAreNodes(t *testing.T) {
	nodes := []string{"caf\u00e9", "roof\u00a0top", "a  b", "a b"}
	table, err := Read(strings.NewReader("node,t\ncafe\u0301,0\nroof top,1\na  b,2\na b,3"), nodes, "")
	if err != nil {
		t.Fatal(err)
	}
	for node, list := range table.Readings {
		if len(list) != 1 || list[0].Value != averaging.Value(node)*averaging.One {
			t.Errorf("node %q has %v", nodes[node], list)
		}
	}
}

func TestWeights(t *testing.T) {
	for text, want := range map[string]string{
		"node;area;t\na;2,5;1\nb;;": "0.t=1*2.5",
		"node,area,t\na,0,1":        `row 2: column "area": want a weight from 0.001 to 1000000, not "0"`,
		"node,area,t\na,,1":         `row 2: column "area": want a weight from 0.001 to 1000000, not ""`,
		"node,area\na,1":            "row 1: there is a column of weights, but none of readings",
		"node,t\na,1":               `row 1: no column is named "area", to take weights from; there are "t"`,
	} {
		if got := sketch(text, "area"); got != want {
			t.Errorf("%q\n got: %s\nwant: %s", text, got, want)
		}
	}
}

func TestNothingIsLeftOutInSilence(t *testing.T) {
	table, err := Read(strings.NewReader("node,t,h\na,1e-9,0.0e5\nb,,2"), nodes, "")
	want := `these nodes have no reading, and only relay: "Hall; east"
these nodes have an empty cell, and add nothing to its quantity: "b"
these readings count as 0, since the resolution is 0.000001: "1e-9"`
	if got := strings.Join(table.Notes, "\n"); err != nil || got != want {
		t.Errorf("got %v and:\n%s", err, got)
	}
}

func TestAMisspeltFirstRowDoesNotPassForAHeaderInSilence(t *testing.T) {
	table, err := Read(strings.NewReader("aa,21.5,40\nb,19,60"), nodes, "")
	want := `row 1 is taken as the header, though it names its columns by numbers: "21.5", "40"`
	if err != nil || table.Notes[0] != want {
		t.Errorf("got %v and %q", err, table.Notes)
	}
}

func TestLimits(t *testing.T) {
	wide := "node"
	for i := range averaging.MaxQuantities + 1 {
		wide += fmt.Sprint(",q", i)
	}
	for text, want := range map[string]string{wide: "more quantities than", strings.Repeat("a,1\n", maxRows+1): "more rows than"} {
		if got := sketch(text, ""); !strings.Contains(got, want) {
			t.Errorf("got %.80s, want %s", got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range savedForms {
		f.Add(text, "")
		f.Add(text, "h")
	}
	f.Fuzz(func(t *testing.T, text, weights string) {
		table, _ := Read(strings.NewReader(text), nodes, weights)
		for _, list := range table.Readings {
			if err := averaging.CheckReadings(list); err != nil {
				t.Error(err)
			}
		}
	})
}

package meshio

import (
	"fmt"
	"strings"
	"testing"

	"github.com/synod/synod/internal/mesh/averaging"
)

// describe writes an update as pairs.
func describe(u Update) string {
	var pairs []string
	for _, r := range u.Set {
		pairs = append(pairs, fmt.Sprintf("%s=%g", r.Name, r.Value))
	}
	for _, name := range u.Withdraw {
		pairs = append(pairs, name+"=")
	}
	return strings.Join(pairs, " ")
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ only, input, want string }{
		{"", "21.5", "value=21.5"},
		{"t", "\ufeff -2.15E+01 \r\n", "t=-21.5"},
		{"", " \r\n", ""},
		{"", "t=21.5\th=40, p=", "t=21.5 h=40 p="},
		{"", "t=1;h=2;", "t=1 h=2"},
		{"", `{"t": 21.5, "h": " 40", "p": null, "wind speed": 3e0}`, "h=40 t=21.5 wind speed=3 p="},
		{"", "{}", ""},
		{"", "#FF8000", "r=255 g=128 b=0"},
		{"t h", `{"t": 1, "state": "ON", "update": {"h": 5}}`, "t=1"},
		{"t", "t=1 note=warm", "t=1"},
	} {
		got, err := Format{Quantities: strings.Fields(c.only)}.Parse(c.input)
		if err != nil || describe(got) != c.want {
			t.Errorf("%q gives %q, %v; want %q", c.input, describe(got), err, c.want)
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	for _, c := range []struct{ only, input, cause string }{
		{"", "21,5", "not a number"},
		{"", "21 5", "not a number"},
		{"", "21.5°C", "not a number"},
		{"", "t=21,5", "decimal point"},
		{"", "t = 21", "no spaces"},
		{"", "t=1 h=NaN", `"h": NaN is not a number`},
		{"", "-inf", "out of range"},
		{"", "1e13", "out of range"},
		{"", `{"t": 1e999}`, "out of range"},
		{"", `{"t": 1, "on": true}`, `"on": "true" is not a number`},
		{"", `{"t": [1]}`, "not a number"},
		{"", `{"t": 1`, "not a JSON object"},
		{"", `{"t": 1}{"t": 2}`, "not a JSON object"},
		{"", `{"t":` + strings.Repeat("[", 20000), "not a JSON object"},
		{"", `{"\u001b[2J": 1}`, "not printable"},
		{"", "=1", "no name"},
		{"", "t=1 t=", "twice"},
		{"", "#ff80", "#RRGGBB"},
		{"", "t\xff=1", "UTF-8"},
		{"", "1" + strings.Repeat(" ", MaxInput), "64 KiB"},
		{"t h", "21.5", "which quantity"},
		{"t", "temp=21.5", "none of the quantities"},
	} {
		got, err := Format{Quantities: strings.Fields(c.only)}.Parse(c.input)
		if err == nil || !strings.Contains(err.Error(), c.cause) || describe(got) != "" {
			t.Errorf("%.40q gives %q, %v; want an error about %s", c.input, describe(got), err, c.cause)
		}
	}
}

func FuzzParsedReadingsAreValid(f *testing.F) {
	for _, seed := range []string{"1", "a=1,b=", `{"a":"2","b":null}`, "#010203"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		u, _ := Format{}.Parse(input)
		for _, r := range u.Set {
			if _, err := averaging.FromFloat(r.Value); err != nil || averaging.CheckQuantityName(r.Name) != nil {
				t.Errorf("accepted %+v", r)
			}
		}
	})
}

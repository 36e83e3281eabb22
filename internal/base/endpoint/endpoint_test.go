package endpoint

import (
	"slices"
	"strings"
	"testing"
)

func TestURLs(t *testing.T) {
	// The URL, the network's address and the certificate's host.
	for raw, want := range map[string]string{
		"http://a:1/":             "http://a:1 a:1 a",
		"https://[::1]:0":         "https://[::1]:0 [::1]:0 ::1",
		"unix:///run/etcd.sock":   "unix:///run/etcd.sock /run/etcd.sock localhost",
		"unixs://db.example:2380": "unixs://db.example:2380 db.example:2380 db.example",
		"unix:sock":               "unix://sock sock localhost",
		"http://unix:1":           "http://unix:1 unix:1 unix",

		"a:1": "", "http://a": "", "http://:1": "", "http://a:1/v3": "", "http://a:65536": "", "ftp://a:1": "", "unix://": "", "unix": "",
	} {
		got := ""
		if p, ok := Parse(raw); ok {
			_, address := Network(p.Addr)
			got = p.URL() + " " + address + " " + Host(p.Addr)
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", raw, got, want)
		}
	}
	if p, _ := Parse(" http://a:1"); p.Addr != "a:1" {
		t.Errorf("a URL after a comma and a space gives %q", p.Addr)
	}
}

func TestThePreferredURLDoesNotDependOnTheOrder(t *testing.T) {
	var places []Place
	for raw := range strings.FieldsSeq("https://b:1 https://localhost:1 http://a:1 http://a:2 http://localhost:1 unix://a https://0.0.0.0:1") {
		p, _ := Parse(raw)
		places = append(places, p)
	}
	for i, best := range places {
		reversed := slices.Clone(places[i:])
		slices.Reverse(reversed)
		if Preferred(places[i:]) != best || Preferred(reversed) != best {
			t.Errorf("%v is not the first choice of %v", best, reversed)
		}
	}
}

func TestWhichAddressesReachAListener(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"localhost:1", "127.0.0.1:1"}: true, {"127.0.0.1:1", "0.0.0.0:1"}: true, {"unix://a", "unix://a"}: true,
		{"127.0.0.1:1", "127.0.0.1:2"}: false, {"127.0.0.2:1", "127.0.0.1:1"}: false, {"203.0.113.7:1", "0.0.0.0:1"}: false,
		{"localhost:0", "127.0.0.1:0"}: false, {"unix://localhost:1", "localhost:1"}: false,
	} {
		if Reaches(t.Context(), pair[0], pair[1]) != want {
			t.Errorf("whether %s reaches %s is not %v", pair[0], pair[1], want)
		}
	}
	if got := Outward("0.0.0.0:1"); !Dialable(got) || !Reaches(t.Context(), got, "0.0.0.0:1") {
		t.Errorf("a listener on every address is published as %s", got)
	}
}

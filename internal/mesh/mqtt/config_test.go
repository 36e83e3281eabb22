package mqtt

import (
	"strings"
	"testing"
)

func TestParseBroker(t *testing.T) {
	for text, want := range map[string]string{
		"mqtt://localhost":           "mqtt://localhost:1883",
		"MQTTS://me@broker.test/":    "mqtts://me@broker.test:8883",
		"mqtt://[::1]:1884":          "mqtt://[::1]:1884",
		"mqtt://me%40home@127.0.0.1": "mqtt://me%40home@127.0.0.1:1883",
	} {
		if got, err := ParseBroker(text); err != nil || got.String() != want {
			t.Errorf("%s is %v, %v; want %s", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"localhost":                    "form",
		"localhost:1883":               "form",
		"http://localhost":             "form",
		"mqtt://":                      "form",
		"mqtt://localhost/a/topic":     "form",
		"mqtt://me:hunter2%@localhost": "form",
		"mqtt://me:hunter2@localhost":  "put it in a file",
		"mqtt://localhost:0":           "port",
		"mqtt://localhost:65536":       "port",
	} {
		if _, err := ParseBroker(text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want an error about %s", text, err, cause)
		}
	}
}

func TestTopicsAndFilters(t *testing.T) {
	type verdict struct{ topic, filter bool }
	for text, want := range map[string]verdict{
		"a/b c": {true, true}, "/": {true, true},
		"a/+/c": {false, true}, "a/#": {false, true}, "#": {false, true},
		"a/#/c": {}, "a+": {}, "a/b#": {}, "": {}, "a\x00": {}, "\xff": {}, strings.Repeat("a", maxTopic+1): {},
	} {
		if got := (verdict{CheckTopic(text) == nil, CheckFilter(text) == nil}); got != want {
			t.Errorf("%.20q: %+v, want %+v", text, got, want)
		}
	}
}

func TestOnlyAPublisherReplacesItsFormerSelf(t *testing.T) {
	publisher, subscriber := Config{Name: "a", Publish: "house/a"}, Config{Name: "a", Subscribe: []string{"sensor"}}
	again, namesake := publisher, Config{Name: "a", Publish: "barn/a"}
	if id := publisher.clientID(); id != again.clientID() || id == namesake.clientID() || len(id) > 23 {
		t.Errorf("the ids are %s, %s and %s", id, again.clientID(), namesake.clientID())
	}
	if first, second := subscriber.clientID(), subscriber.clientID(); first == second {
		t.Errorf("two subscribers are both %s", first)
	}
}

package apply

import (
	"slices"
	"strings"
	"testing"
)

// The leader checks what is forwarded, since a malformed item would hide the rest of its batch.
func TestCheckRefusesMalformedItems(t *testing.T) {
	good := Bundle{Seq: MaxBundleSpan, Commands: []Command{{ID: strings.Repeat("i", MaxRequestIDSize)}}}.Encode()
	var r Reader
	if err := r.Check(slices.Concat(good, OpenSession{}.Encode(), Signed{Credential: make([]byte, MaxCredential), Item: good}.Encode())); err != nil {
		t.Fatal(err)
	}
	for name, item := range map[string][]byte{
		"is cut short":                 good[:len(good)-1],
		"is of no known kind":          {0xff},
		"is below its floor":           Bundle{Seq: 1, Floor: 2}.Encode(),
		"is too far above its floor":   Bundle{Seq: MaxBundleSpan + 1}.Encode(),
		"has too many commands":        Bundle{Commands: make([]Command, MaxBundleCommands+1)}.Encode(),
		"has too long an id":           Bundle{Commands: []Command{{ID: strings.Repeat("i", MaxRequestIDSize+1)}}}.Encode(),
		"has too long a command":       Bundle{Commands: []Command{{Data: make([]byte, MaxCommandSize+1)}}}.Encode(),
		"has too many addresses":       OpenSession{ClientAddrs: make([]string, MaxClientAddrs+1)}.Encode(),
		"has too long a credential":    Signed{Credential: make([]byte, MaxCredential+1), Item: good}.Encode(),
		"has one signature for a pair": Signed{Item: slices.Concat(good, good)}.Encode(),
	} {
		if r.Check(slices.Concat(good, item)) == nil {
			t.Errorf("an item that %s has passed", name)
		}
	}
}

package averaging

import (
	"testing"

	"github.com/synod/synod/internal/testing/golden"
)

func TestDatagramsMatchTheirSamples(t *testing.T) {
	set := golden.Set{}
	for name, d := range map[string]datagram{
		"hello":     {kind: hello, ask: true},
		"challenge": {kind: challenge},
		"data":      {kind: data, number: 300, loss: 3, receipt: receipt{version: 4, have: 5}, piece: piece{version: 6, index: 1, count: 2, bytes: []byte("state")}},
	} {
		d.route, d.nonce, d.echo = routeOf("a", "b"), 7, 8
		set[name], set[name+", sealed"] = newCodec('t', nil).encode(&d), newCodec('f', []byte("key")).encode(&d)
	}
	golden.Check(t, "mesh-datagrams", format&0xf, set)
	golden.Check(t, "mesh-datagrams", formatOfSensors&0xf, golden.Set{"hello": newCodec('t', nil).encode(&datagram{sensors: true, kind: hello})})
}

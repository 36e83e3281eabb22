package host

import (
	"context"
	"errors"
	"net"
	"testing"
)

func TestAConfinedNodeDialsOnlyLoopback(t *testing.T) {
	errDialled := errors.New("dialled")
	dial := confined(func(context.Context, string) (net.Conn, error) { return nil, errDialled })
	for address, allowed := range map[string]bool{
		"127.0.0.2:1": true, "[::1]:1": true, "localhost:1": true,
		"192.0.2.1:1": false, "0.0.0.0:1": false, ":1": false, "localhost.invalid:1": false,
	} {
		_, err := dial(t.Context(), address)
		if _, logged := errors.AsType[violation](err); errors.Is(err, errDialled) != allowed || logged == allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

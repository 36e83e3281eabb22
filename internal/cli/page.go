package cli

import (
	"fmt"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/kv/etcdapi"
)

// listenForPage opens a port on loopback: any that is free, if port is 0.
func listenForPage(flag string, port uint16) (net.Listener, error) {
	listeners, err := listen(flag, fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	return listeners[0], nil
}

func pageURL(l net.Listener) string { return "http://" + l.Addr().String() + "/" }

type servedPage struct {
	URL string `json:"url"`
}

func (p servedPage) text() string { return "Open " + p.URL + " in a browser. Ctrl-C stops it.\n" }

// servePage says where a page is, and serves it until a signal arrives.
func servePage(cmd *cobra.Command, port uint16, page http.Handler) error {
	listener, err := listenForPage("ui-port", port)
	if err != nil {
		return err
	}
	defer closeAll([]net.Listener{listener})
	if err := show(cmd, servedPage{pageURL(listener)}); err != nil {
		return err
	}
	return etcdapi.ServePage(cmd.Context(), listener, page)
}

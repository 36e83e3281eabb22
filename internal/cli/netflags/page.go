package netflags

import (
	"fmt"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/host/httpserve"
)

// ListenForPage opens a port on loopback: any that is free, if port is 0.
func ListenForPage(flag string, port uint16) (net.Listener, error) {
	listeners, err := Listen(flag, fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	return listeners[0], nil
}

// PageURL returns where a browser finds a listener's page.
func PageURL(l net.Listener) string { return "http://" + l.Addr().String() + "/" }

type servedPage struct {
	URL string `json:"url"`
}

func (p servedPage) Text() string { return "Open " + p.URL + " in a browser. Ctrl-C stops it.\n" }

// ServePage says where a page is, and serves it until a signal arrives.
func ServePage(cmd *cobra.Command, port uint16, page http.Handler) error {
	listener, err := ListenForPage("ui-port", port)
	if err != nil {
		return err
	}
	defer host.CloseAll([]net.Listener{listener})
	if err := command.Show(cmd, servedPage{PageURL(listener)}); err != nil {
		return err
	}
	return httpserve.ServePage(cmd.Context(), listener, page)
}

package launch

import (
	"net"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/host/httpserve"
)

// webFlags adjust the HTTP routes of the client port.
type webFlags struct {
	pprof          bool
	origins, hosts []string
}

func (f *webFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.pprof, "enable-pprof", false, "serve Go's profiles at /debug/pprof/ on the client port")
	flags.StringSliceVar(&f.origins, "cors", nil, "`origins` of the web pages that may call the client port, or * for any")
	flags.StringSliceVar(&f.hosts, "host-whitelist", nil, "further host `names` by which plain HTTP clients may call, or * for any")
}

func (f *webFlags) Apply(b *httpserve.Browsers) error {
	for _, given := range f.origins {
		origin, ok := parseOrigin(strings.TrimSpace(given))
		if !ok {
			return command.Usagef("--cors has %q, and takes origins such as https://example.com:8443, or *", given)
		}
		b.Origins = append(b.Origins, origin)
	}
	for _, given := range f.hosts {
		host := strings.TrimSuffix(strings.TrimSpace(given), ".")
		if host != "*" && net.ParseIP(host) == nil && (host == "" || strings.ContainsAny(host, "*:/ ")) {
			return command.Usagef("--host-whitelist has %q, and takes whole host names without a scheme or port, or *", given)
		}
		b.Hosts = append(b.Hosts, host)
	}
	return nil
}

// parseOrigin returns text as a browser would put it in an Origin header.
func parseOrigin(text string) (origin string, ok bool) {
	if text == "*" {
		return text, true
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || strings.Contains(u.Host, "*") {
		return "", false
	}
	origin = u.Scheme + "://" + u.Host
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.TrimSuffix(origin, usualPort), strings.EqualFold(origin, strings.TrimSuffix(text, "/"))
}

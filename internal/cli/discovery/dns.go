package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/host/netserve"
)

const (
	dnsTimeout = 30 * time.Second
	// dnsInterval is the pause between two lookups, and reportEvery counts those between two warnings.
	dnsInterval = 500 * time.Millisecond
	reportEvery = 20
	// defaultLeast is a majority of up to five founders.
	defaultLeast = 3
)

// dns finds the founders in SRV records, which may still be filling, and do not say how many are to come.
//
// A cluster forms only of founders that all have the same list. So two could form only of lists that have
// nobody in common, and there are no such lists if each must have more than half of the founders.
type dns struct {
	domain, serviceName string
	least               int
	// heeded is the longer list for which the member is starting again. Another lookup could fail, or find fewer.
	heeded atomic.Pointer[[]string]
}

func (d *dns) register(flags *pflag.FlagSet) {
	flags.StringVar(&d.domain, "discovery-srv", "", "`domain` whose SRV records list the founders, in place of --initial-cluster")
	flags.StringVar(&d.serviceName, "discovery-srv-name", "", "`suffix` of the service etcd-server or etcd-server-ssl in those records")
	flags.IntVar(&d.least, "discovery-srv-min", defaultLeast, "`number` of those records to wait for; set it to the number of founders")
}

func (d *dns) find(ctx context.Context, secure, joining bool, logger *slog.Logger) (Found, error) {
	if heeded := d.heeded.Swap(nil); heeded != nil {
		return d.found(secure, *heeded), nil
	}
	entries, err := d.lookUp(ctx, secure)
	if err != nil {
		return Found{}, fmt.Errorf("--discovery-srv found no founders (%w); publish an SRV record for each, or give --initial-cluster", err)
	}
	for tries := 0; !joining && len(entries) < d.least; tries++ {
		if tries%reportEvery == 0 {
			logger.Warn("waiting for more SRV records, as founders that each saw too few would form separate clusters", "found", len(entries), "wanted", d.least,
				"hint", "if there are to be fewer founders, give their number as --discovery-srv-min (or SYNOD_DISCOVERY_SRV_MIN)")
		}
		if !netserve.Pause(ctx, dnsInterval) {
			return Found{}, ctx.Err()
		}
		entries, _ = d.lookUp(ctx, secure) // a failure finds none
	}
	return d.found(secure, entries), nil
}

func (d *dns) found(secure bool, entries []string) Found {
	return Found{List: strings.Join(entries, ","), AwaitMore: func(ctx context.Context) bool { return d.awaitMore(ctx, secure, entries) }}
}

// awaitMore heeds only an answer that has every known entry. A founder that took any other could
// be counted in two clusters: one of its old list, and one of a list without the first founder of that.
func (d *dns) awaitMore(ctx context.Context, secure bool, known []string) bool {
	for netserve.Pause(ctx, dnsInterval) {
		entries, _ := d.lookUp(ctx, secure) // a failure finds none
		if len(entries) > len(known) && !slices.ContainsFunc(known, func(e string) bool { return !slices.Contains(entries, e) }) {
			d.heeded.Store(&entries)
			return true
		}
	}
	return false
}

// lookUp returns each founder once, as an entry of --initial-cluster. It asks only for the service of
// this member's scheme, since all members have one.
func (d *dns) lookUp(ctx context.Context, secure bool) (entries []string, _ error) {
	service := "etcd-server"
	if secure {
		service += "-ssl"
	}
	if d.serviceName != "" {
		service += "-" + d.serviceName
	}
	ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
	defer cancel()
	_, records, err := net.DefaultResolver.LookupSRV(ctx, service, "tcp", d.domain)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		addr := net.JoinHostPort(strings.TrimSuffix(r.Target, "."), strconv.Itoa(int(r.Port)))
		entries = append(entries, "="+endpoint.Place{Addr: addr, Secure: secure}.URL())
	}
	slices.Sort(entries)
	return slices.Compact(entries), nil
}

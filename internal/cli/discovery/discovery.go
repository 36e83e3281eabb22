// Package discovery finds the founders of a cluster as etcd does, where no flag lists them:
// in the SRV records of a domain, or in a registry that another cluster keeps.
//
// What it finds only says where to look. Peers still have to prove who they are, so a forged
// answer gains nothing where they have certificates. A member that has joined a cluster never asks again.
//
//rules:class free
package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/cli/command"
)

const dnsTimeout = 30 * time.Second

// Flags say where to find the founders. The zero value asks for no discovery.
type Flags struct {
	domain, serviceName string
	registry            registry
}

// Register adds the flags to a command.
func (f *Flags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.domain, "discovery-srv", "", "`domain` whose SRV records list the founders, in place of --initial-cluster")
	flags.StringVar(&f.serviceName, "discovery-srv-name", "", "`suffix` of the service etcd-server or etcd-server-ssl in those records")
	f.registry.register(flags)
}

// Check reports whether discovery is asked for. listed says that --initial-cluster is given.
func (f *Flags) Check(listed bool) (asked bool, err error) {
	byDNS, byRegistry := f.domain != "", len(f.registry.endpoints) > 0
	switch {
	case byRegistry != (f.registry.token != ""):
		return false, command.Usagef("--discovery-endpoints and --discovery-token go together")
	case byDNS && byRegistry || listed && (byDNS || byRegistry):
		return false, command.Usagef("give only one of --initial-cluster, --discovery-srv and --discovery-endpoints")
	case f.serviceName != "" && !byDNS && !byRegistry && !listed:
		return false, command.Usagef("--discovery-srv-name needs --discovery-srv")
	}
	return byDNS || byRegistry, nil
}

// Find returns the founders in the form of --initial-cluster. Those from DNS have no names.
func (f *Flags) Find(ctx context.Context, name string, own endpoint.Place, logger *slog.Logger) (list string, err error) {
	if f.domain != "" {
		list, err = f.lookUp(ctx, own.Secure)
	} else {
		list, err = f.registry.join(ctx, name+"="+own.URL(), logger)
	}
	if err == nil {
		logger.Info("discovered the founders", "founders", list)
	}
	return list, err
}

// lookUp asks only for the service of this member's scheme, since all members have one.
func (f *Flags) lookUp(ctx context.Context, secure bool) (string, error) {
	service := "etcd-server"
	if secure {
		service += "-ssl"
	}
	if f.serviceName != "" {
		service += "-" + f.serviceName
	}
	ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
	defer cancel()
	_, records, err := net.DefaultResolver.LookupSRV(ctx, service, "tcp", f.domain)
	if err != nil {
		return "", fmt.Errorf("--discovery-srv found no founders (%w); publish an SRV record for each, or give --initial-cluster", err)
	}
	var entries []string
	for _, r := range records {
		addr := net.JoinHostPort(strings.TrimSuffix(r.Target, "."), strconv.Itoa(int(r.Port)))
		entries = append(entries, "="+endpoint.Place{Addr: addr, Secure: secure}.URL())
	}
	return strings.Join(entries, ","), nil
}

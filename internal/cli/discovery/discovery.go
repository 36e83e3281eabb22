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
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine"
)

// Flags say where to find the founders. The zero value asks for no discovery.
type Flags struct {
	dns      dns
	registry registry
}

// Register adds the flags to a command.
func (f *Flags) Register(flags *pflag.FlagSet) {
	f.dns.register(flags)
	f.registry.register(flags)
}

// Check reports whether discovery is asked for. listed says that --initial-cluster is given.
func (f *Flags) Check(listed bool) (asked bool, err error) {
	byDNS, byRegistry := f.dns.domain != "", len(f.registry.endpoints) > 0
	switch {
	case byRegistry != (f.registry.token != ""):
		return false, command.Usagef("--discovery-endpoints and --discovery-token go together")
	case byDNS && byRegistry || listed && (byDNS || byRegistry):
		return false, command.Usagef("give only one of --initial-cluster, --discovery-srv and --discovery-endpoints")
	case f.dns.serviceName != "" && !byDNS && !byRegistry && !listed:
		return false, command.Usagef("--discovery-srv-name needs --discovery-srv")
	case byDNS && (f.dns.least < 1 || f.dns.least > engine.MaxMembers):
		return false, command.Usagef("--discovery-srv-min must be from 1 to %d", engine.MaxMembers)
	}
	return byDNS || byRegistry, nil
}

// Found is what a member has discovered.
type Found struct {
	// List has the founders in the form of --initial-cluster. Those from DNS have no names.
	List string
	// AwaitMore, unless nil, returns true once the list has grown, or false when its context ends.
	AwaitMore func(context.Context) bool
}

// Find returns the founders. A member that is only joining takes however few DNS has.
func (f *Flags) Find(ctx context.Context, name string, own endpoint.Place, joining bool, logger *slog.Logger) (found Found, err error) {
	if f.dns.domain != "" {
		found, err = f.dns.find(ctx, own.Secure, joining, logger)
	} else {
		found.List, err = f.registry.join(ctx, name+"="+own.URL(), logger)
	}
	if err == nil {
		logger.Info("discovered the founders", "founders", found.List)
	}
	return found, err
}

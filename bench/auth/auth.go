// Package auth measures what authentication costs Synod, and sets that against etcd with it on.
package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/bench/internal/plan"
	"github.com/synod/synod/bench/internal/report"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/internal/workload"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/testing/testcluster"
)

// open is Synod with no users. The other systems have authentication on.
const open = "open"

var (
	systems   = []string{rig.Synod, open, rig.Etcd}
	workloads = []workload.Calls{workload.PutLeader, workload.GetLeader}

	root = load.User{Name: "root", Password: "secret"}
	// caller makes the load. It is not root, whose rights are never looked up.
	caller = load.User{Name: "caller", Password: "sesame"}
)

type benchmark struct {
	rig.Options
	rounds int
	sheet  *report.Sheet
}

// Run measures, and prints its report.
func Run(ctx context.Context, args []string) error {
	b, err := parse(args)
	if err != nil {
		return err
	}
	return b.WithSystems(ctx, systems, rig.Build, func(built []testcluster.System) error {
		if err := b.measure(ctx, built); err != nil {
			return err
		}
		return report.Show(b.report())
	})
}

func parse(args []string) (*benchmark, error) {
	b := &benchmark{sheet: report.NewSheet()}
	flags := b.Flags("bench auth")
	flags.IntVar(&b.rounds, "rounds", 9, "turns that each system takes")
	return b, b.Parse(flags, args)
}

// measure keeps all clusters running, so that the two sides of a ratio are seconds apart.
func (b *benchmark) measure(ctx context.Context, built []testcluster.System) error {
	clusters := lists.Map(built, func(s testcluster.System) testcluster.Config {
		return testcluster.Config{System: s, Size: 3, Flags: []string{"--bcrypt-cost=4", "--auth-token-ttl=86400"}}
	})
	return b.WithAll(ctx, clusters, b.sheet, "auth", func(rigs []rig.Rig) (err error) {
		for i := 0; i < len(rigs) && err == nil; i++ {
			err = prepare(ctx, &rigs[i])
		}
		for round := 1; round <= b.rounds && err == nil; round++ {
			err = play(ctx, round, rigs)
		}
		return err
	})
}

func play(ctx context.Context, round int, rigs []rig.Rig) error {
	for _, calls := range workloads {
		err := plan.Turns(round, rigs, func(r rig.Rig) error {
			r.Label = fmt.Sprint("round", round)
			return workload.RunAll(ctx, r, calls)
		})
		if err != nil {
			return err
		}
	}
	return plan.Turns(round, rigs, func(r rig.Rig) error { return compact(ctx, r) })
}

// compact keeps the rounds alike, and returns when the work is done.
func compact(ctx context.Context, r rig.Rig) error {
	if r.System != open {
		r.User = root
	}
	return r.AtLeader(ctx, func(clients load.Pool) error {
		_, err := workload.CompactAll(ctx, clients[0], clientv3.WithCompactPhysical())
		return err
	})
}

func prepare(ctx context.Context, r *rig.Rig) error {
	if err := workload.CreateKeys(ctx, *r); err != nil || r.System == open {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r.User = caller
	return load.WithPool(r.Cluster.Endpoints(), func(clients load.Pool) error {
		c := clients[0]
		err := errors.Join(
			failure(c.UserAdd(ctx, root.Name, root.Password)),
			failure(c.UserGrantRole(ctx, root.Name, root.Name)),
			failure(c.UserAdd(ctx, caller.Name, caller.Password)),
			failure(c.RoleAdd(ctx, caller.Name)),
			failure(c.RoleGrantPermission(ctx, caller.Name, workload.KeyPrefix, clientv3.GetPrefixRangeEnd(workload.KeyPrefix),
				clientv3.PermissionType(clientv3.PermReadWrite))),
			failure(c.UserGrantRole(ctx, caller.Name, caller.Name)),
			failure(c.AuthEnable(ctx)),
			r.Cluster.Restart(ctx), // all run, so this only waits until each knows
		)
		if err != nil {
			return err
		}
		login, err := c.Authenticate(ctx, root.Name, root.Password)
		if err != nil {
			return err
		}
		for _, m := range r.Cluster.Members {
			m.Token = login.Token
		}
		return nil
	})
}

func failure[Reply any](_ Reply, err error) error { return err }

func (b *benchmark) report() string {
	return fmt.Sprintf("Three members, %d callers over %d clients, %s keys, %d-byte values; gets are linearizable.\n"+
		"synod and etcd have authentication on, and are called with simple tokens by a user who has one prefix. open is Synod with no users.\n"+
		"Medians of %d rounds of %v. A ratio is the median of the rounds' ratios, with their range.\n\n",
		b.Callers, load.Clients, report.Number(b.Keys), b.ValueSize, b.rounds, b.Duration) +
		b.sheet.Table(b.sheet.Figures, systems,
			report.Over(rig.Synod, open, report.Targets{report.Of(report.AnySubject, load.Rate): report.AtLeast(0.9)}),
			report.Over(rig.Synod, rig.Etcd, report.Targets{report.Of(workload.PutLeader.Title, load.Rate): report.AtLeast(2)}))
}

package launch

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/maintenance"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// maxRetention bounds the revisions that a member notes, ten to the hour.
const maxRetention = 10 * 365 * 24 * time.Hour

// maintenanceFlags say what a member does to the store unasked.
type maintenanceFlags struct {
	quota           quotaSize
	mode            command.Choice
	retention       string
	check, progress time.Duration
	checkAtStart    bool
	gates           []string
	txnOps          int
	requestBytes    command.ByteSize
}

func (f *maintenanceFlags) register(cmd *cobra.Command) {
	f.mode, f.requestBytes = command.OneOf("periodic", "revision"), etcdapi.DefaultMaxRequestBytes
	flags := cmd.Flags()
	flags.Var(&f.quota, "quota-backend-bytes", "set the cluster's bound on keys, history and leases, or -1 for none (2 GiB until set)")
	flags.Var(&f.mode, "auto-compaction-mode", "whether --auto-compaction-retention is a time or a number of revisions")
	flags.StringVar(&f.retention, "auto-compaction-retention", "0", "`history` to keep: hours, a duration such as 30m, or revisions; 0 keeps all")
	flags.DurationVar(&f.check, "corrupt-check-time", maintenance.DefaultCheckInterval, "time between corruption checks; 0 for none")
	flags.BoolVar(&f.checkAtStart, "initial-corrupt-check", false, "ask for a corruption check when this member has started")
	flags.IntVar(&f.txnOps, "max-txn-ops", etcdapi.DefaultMaxTxnOps, "most operations in a transaction")
	flags.Var(&f.requestBytes, "max-request-bytes", "largest write, up to 64MiB")
	flags.DurationVar(&f.progress, "watch-progress-notify-interval", 10*time.Minute, "time between progress notices to a quiet watcher")

	flags.StringSliceVar(&f.gates, "feature-gates", nil, "etcd's `GATE=BOOL,...`, of which only InitialCorruptCheck has an effect")

	for _, name := range []string{"corrupt-check-time", "initial-corrupt-check", "watch-progress-notify-interval"} {
		addExperimentalName(flags, name)
	}
}

// addExperimentalName lets a flag be set under the name that it had in etcd 3.5.
func addExperimentalName(flags *pflag.FlagSet, name string) {
	alias := *flags.Lookup(name)
	alias.Name, alias.Hidden = "experimental-"+name, true
	flags.AddFlag(&alias)
}

func (f *maintenanceFlags) apply(cfg *etcdapi.Config, settings *member.Maintenance) error {
	switch {
	case f.check < 0:
		return command.Usagef("--corrupt-check-time is %v, and must not be negative", f.check)
	case f.progress < 0:
		return command.Usagef("--watch-progress-notify-interval is %v, and must not be negative", f.progress)
	case f.txnOps < 1:
		return command.Usagef("--max-txn-ops is %d, and must be at least 1", f.txnOps)
	case f.requestBytes > etcdapi.MostRequestBytes:
		f.requestBytes = etcdapi.MostRequestBytes
		cfg.Logger.Warn("--max-request-bytes is more than a write can hold, so larger ones are refused", "limit", f.requestBytes.String())
	}
	if f.progress > 0 {
		cfg.ProgressInterval = max(f.progress, 100*time.Millisecond) // as in etcd
	}
	cfg.MaxTxnOps, cfg.MaxRequestBytes = f.txnOps, int(f.requestBytes)
	*settings = member.Maintenance{Quota: int64(f.quota), CheckInterval: cmp.Or(f.check, -1), CheckAtStart: f.checkAtStart}
	return cmp.Or(f.applyGates(settings, cfg.Logger), f.applyRetention(settings, cfg.Logger))
}

// applyGates heeds the gate that took the place of --initial-corrupt-check in etcd 3.6.
func (f *maintenanceFlags) applyGates(settings *member.Maintenance, logger *slog.Logger) error {
	for _, gate := range f.gates {
		name, value, _ := strings.Cut(gate, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		switch name = strings.TrimSpace(name); {
		case gate == "":
		case err != nil:
			return command.Usagef("--feature-gates has %q, which is not of the form GATE=true or GATE=false", gate)
		case name == "InitialCorruptCheck":
			settings.CheckAtStart = on || f.checkAtStart
		default:
			logger.Info("this feature gate of etcd's has no effect", "gate", name)
		}
	}
	return nil
}

func (f *maintenanceFlags) applyRetention(settings *member.Maintenance, logger *slog.Logger) error {
	text := cmp.Or(f.retention, "0")
	n, err := strconv.ParseInt(text, 10, 64)
	if f.mode.Value == "revision" {
		if d, notTime := time.ParseDuration(text); notTime == nil && d > 0 {
			n, err = int64(d), nil
			logger.Warn("--auto-compaction-retention is a time, whose nanoseconds count as revisions, as in etcd; "+
				"to keep that much time, give --auto-compaction-mode periodic", "revisions", n)
		}
		if settings.KeepRevisions = n; err != nil || n < 0 {
			return command.Usagef("--auto-compaction-retention is %q, and in revision mode must be a number of revisions", f.retention)
		}
		return nil
	}
	if err == nil {
		text += "h"
	}
	if settings.KeepFor, err = time.ParseDuration(text); err != nil || settings.KeepFor < 0 || settings.KeepFor > maxRetention {
		return command.Usagef("--auto-compaction-retention is %q, and in periodic mode must be hours or a duration such as 30m, of ten years at most", f.retention)
	}
	return nil
}

// quotaSize is a flag that takes a size. As in etcd, 0 stands for the default, and
// a negative number for no bound. It is zero only if it was not given.
type quotaSize int64

func (q *quotaSize) Set(s string) error {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		size, err := humanize.ParseBytes(s)
		if n = int64(size); err != nil || size > math.MaxInt64 {
			return errors.New("want a size such as 8589934592 or 8GiB, or -1 for no quota")
		}
	}
	*q = quotaSize(cmp.Or(n, store.DefaultQuota))
	return nil
}

func (q *quotaSize) Type() string { return "size" }

func (q *quotaSize) String() string { return strconv.FormatInt(int64(*q), 10) }

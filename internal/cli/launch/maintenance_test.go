//go:build linux

package launch

import (
	"cmp"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/kv/etcdapi"
	"github.com/synod/synod/internal/kv/member"
)

func parseMaintenance(args string) (cfg etcdapi.Config, settings member.Maintenance, err error) {
	var f maintenanceFlags
	cmd := &cobra.Command{}
	f.register(cmd)
	cfg.Logger = slog.New(slog.DiscardHandler)
	if err = cmd.ParseFlags(strings.Fields(args)); err == nil {
		err = f.apply(&cfg, &settings)
	}
	return cfg, settings, err
}

func TestMaintenanceFlags(t *testing.T) {
	for args, want := range map[string]member.Maintenance{
		"":                                          {},
		"--quota-backend-bytes=8589934592":          {Quota: 8 << 30},
		"--quota-backend-bytes=8GiB":                {Quota: 8 << 30},
		"--quota-backend-bytes=0":                   {Quota: 2 << 30},
		"--quota-backend-bytes=-1":                  {Quota: -1},
		"--auto-compaction-retention=2":             {KeepFor: 2 * time.Hour},
		"--auto-compaction-retention=5m":            {KeepFor: 5 * time.Minute},
		"--auto-compaction-mode=revision":           {},
		"--corrupt-check-time=0s":                   {CheckInterval: -1},
		"--experimental-corrupt-check-time=1h":      {CheckInterval: time.Hour},
		"--experimental-initial-corrupt-check=true": {CheckAtStart: true},
		"--feature-gates=LeaseCheckpoint=true,InitialCorruptCheck=true":    {CheckAtStart: true},
		"--feature-gates=InitialCorruptCheck=false,":                       {},
		"--auto-compaction-retention=1000 --auto-compaction-mode=revision": {KeepRevisions: 1000},
		"--auto-compaction-retention=1s --auto-compaction-mode=revision":   {KeepRevisions: 1e9},
	} {
		want.CheckInterval = cmp.Or(want.CheckInterval, 5*time.Minute)
		if cfg, settings, err := parseMaintenance(args); err != nil || settings != want || cfg.MaxTxnOps != 128 || cfg.MaxRequestBytes != 1536<<10 {
			t.Errorf("%s: got %+v, %+v and %v, want %+v", args, settings, cfg, err, want)
		}
	}
	for args, txnOps := range map[string]int{"--max-request-bytes=1GiB": 128, "--max-txn-ops=1000 --max-request-bytes=64MiB": 1000} {
		if cfg, _, err := parseMaintenance(args); err != nil || cfg.MaxTxnOps != txnOps || cfg.MaxRequestBytes != 64<<20 {
			t.Errorf("%s: got %+v and %v", args, cfg, err)
		}
	}
	for args, want := range map[string]time.Duration{
		"--experimental-watch-progress-notify-interval=5s": 5 * time.Second,
		"--watch-progress-notify-interval=1ms":             100 * time.Millisecond,
	} {
		if cfg, _, err := parseMaintenance(args); err != nil || cfg.ProgressInterval != want {
			t.Errorf("%s: got %v and %v, want %v", args, cfg.ProgressInterval, err, want)
		}
	}
}

func TestBadMaintenanceFlagsAreNamed(t *testing.T) {
	for _, args := range []string{
		"--quota-backend-bytes=lots", "--auto-compaction-mode=daily", "--auto-compaction-retention=-1",
		"--auto-compaction-retention=1d", "--auto-compaction-retention=99999999999",
		"--auto-compaction-retention=-1h --auto-compaction-mode=revision", "--corrupt-check-time=-1s",
		"--feature-gates=InitialCorruptCheck", "--max-txn-ops=0", "--max-request-bytes=0", "--watch-progress-notify-interval=-1s",
	} {
		flag, _, _ := strings.Cut(args, "=")
		if _, _, err := parseMaintenance(args); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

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
)

func parseUpkeep(args string) (cfg etcdapi.Config, err error) {
	var f upkeepFlags
	cmd := &cobra.Command{}
	f.register(cmd)
	cfg.Logger = slog.New(slog.DiscardHandler)
	if err = cmd.ParseFlags(strings.Fields(args)); err == nil {
		err = f.apply(&cfg)
	}
	return cfg, err
}

func TestUpkeepFlags(t *testing.T) {
	for args, want := range map[string]etcdapi.Upkeep{
		"":                                          {},
		"--quota-backend-bytes=8589934592":          {Quota: 8 << 30},
		"--quota-backend-bytes=8GiB":                {Quota: 8 << 30},
		"--quota-backend-bytes=0":                   {Quota: 2 << 30},
		"--quota-backend-bytes=-1":                  {Quota: -1},
		"--auto-compaction-retention=2":             {KeepFor: 2 * time.Hour},
		"--auto-compaction-retention=5m":            {KeepFor: 5 * time.Minute},
		"--auto-compaction-mode=revision":           {},
		"--corrupt-check-time=0s":                   {AuditInterval: -1},
		"--experimental-corrupt-check-time=1h":      {AuditInterval: time.Hour},
		"--experimental-initial-corrupt-check=true": {AuditAtStart: true},
		"--feature-gates=LeaseCheckpoint=true,InitialCorruptCheck=true":    {AuditAtStart: true},
		"--feature-gates=InitialCorruptCheck=false,":                       {},
		"--max-request-bytes=10MiB":                                        {MaxRequestBytes: 2 << 20},
		"--max-txn-ops=1000 --max-request-bytes=2MiB":                      {MaxTxnOps: 1000, MaxRequestBytes: 2 << 20},
		"--auto-compaction-retention=1000 --auto-compaction-mode=revision": {KeepRevisions: 1000},
	} {
		want.AuditInterval = cmp.Or(want.AuditInterval, 5*time.Minute)
		want.MaxTxnOps, want.MaxRequestBytes = cmp.Or(want.MaxTxnOps, 128), cmp.Or(want.MaxRequestBytes, 1536<<10)
		if cfg, err := parseUpkeep(args); err != nil || cfg.Upkeep != want {
			t.Errorf("%s: got %+v and %v, want %+v", args, cfg.Upkeep, err, want)
		}
	}
	for args, want := range map[string]time.Duration{
		"--experimental-watch-progress-notify-interval=5s": 5 * time.Second,
		"--watch-progress-notify-interval=1ms":             100 * time.Millisecond,
	} {
		if cfg, err := parseUpkeep(args); err != nil || cfg.ProgressInterval != want {
			t.Errorf("%s: got %v and %v, want %v", args, cfg.ProgressInterval, err, want)
		}
	}
}

func TestBadUpkeepFlagsAreNamed(t *testing.T) {
	for _, args := range []string{
		"--quota-backend-bytes=lots", "--auto-compaction-mode=daily", "--auto-compaction-retention=-1",
		"--auto-compaction-retention=1d", "--auto-compaction-retention=99999999999",
		"--auto-compaction-retention=1h --auto-compaction-mode=revision", "--corrupt-check-time=-1s",
		"--feature-gates=InitialCorruptCheck", "--max-txn-ops=0", "--max-request-bytes=0", "--watch-progress-notify-interval=-1s",
	} {
		flag, _, _ := strings.Cut(args, "=")
		if _, err := parseUpkeep(args); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

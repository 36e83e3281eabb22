package launch

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
)

func TestAMembersLogDropsRepeatsAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		cmd, flags := &cobra.Command{}, &MemberFlags{}
		cmd.SetErr(&log)
		flags.Register(cmd, slog.LevelInfo)
		cfg, err := flags.Config(cmd)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 1000 {
			cfg.Logger.With("call", i).Info("sent a backup")
			cfg.Logger.Error("an error")
		}
		cfg.Logger.Warn("other news")
		time.Sleep(time.Minute)
		cfg.Logger.Info("sent a backup")
		for text, want := range map[string]int{
			"sent a backup": 60 + 1, "an error": 1000, "other news": 1, "dropped for up to a minute": 1, "earlier_lines_dropped=940": 1,
		} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("the log has %q %d times, want %d", text, got, want)
			}
		}
	})
}

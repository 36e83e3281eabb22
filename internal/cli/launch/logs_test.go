package launch

import (
	"log/slog"
	"os"
	"path/filepath"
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

func TestLogFilesAreRotatedIfAsked(t *testing.T) {
	for args, want := range map[string]int{"": 1, "--enable-log-rotation": 2} {
		dir := t.TempDir()
		cmd, flags := &cobra.Command{}, &logFlags{}
		flags.register(cmd.Flags(), slog.LevelInfo)
		line := append(strings.Fields(args), "--log-outputs=file://"+filepath.Join(dir, "a.log"), `--log-rotation-config-json={"maxsize": 1}`)
		if err := cmd.ParseFlags(line); err != nil {
			t.Fatal(err)
		}
		logger, err := flags.open(cmd)
		if err != nil {
			t.Fatal(err)
		}
		for range 3 {
			logger.Info(strings.Repeat("x", 400<<10))
		}
		if files, _ := os.ReadDir(dir); len(files) != want {
			t.Errorf("%q leaves %v", args, files)
		}
		flags.rotate, flags.rotation = true, `{"maxsize": "big"}`
		if _, err := flags.open(cmd); err == nil {
			t.Error("a size that is no number was taken")
		}
	}
}

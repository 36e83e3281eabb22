package maintenance

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/synod/synod/internal/kv/store"
)

func TestAJSONLogNamesAnAlarm(t *testing.T) {
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Error("raised", worker{}.describeAlarm(store.Alarm{Kind: store.NoSpace})...)
	if !strings.Contains(log.String(), `"alarm":"NOSPACE"`) {
		t.Errorf("the log has %s", &log)
	}
}

package member

import (
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestADivergedNodeShowsAnAlarmOfItsOwn(t *testing.T) {
	now, full := synod.Status{Self: synod.Member{ID: 7}}, []store.Alarm{{Kind: store.NoSpace}}
	testkit.Same(t, "while it agrees", withOwnAlarm(now, full), full)
	now.Diverged = true
	testkit.Same(t, "once it differs", withOwnAlarm(now, full), append(full, store.Alarm{Kind: store.Corrupt, Member: 7}))
}

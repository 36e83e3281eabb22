package member

import (
	"context"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestDeadlinesAreSharedAndNeverShort(t *testing.T) {
	var d deadlines
	d.setTimeout(time.Hour)
	soon, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	least := time.Now().Add(time.Hour)
	shared := d.Bound(t.Context())
	at, _ := shared.Deadline()
	testkit.Same(t, "own, shared, short", []bool{d.Bound(soon) == soon, d.Bound(t.Context()) == shared, at.Before(least)}, "[true true false]")
	d.expire()
	testkit.Same(t, "after expire", shared.Err(), context.Canceled)
}

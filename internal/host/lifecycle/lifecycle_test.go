package lifecycle

import (
	"context"
	"errors"
	"testing"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestAGroupTellsFailureFromSignal(t *testing.T) {
	failure := errors.New("the disk is full")
	if err := Run(t.Context(), func(g *Group) error { g.Fail(failure); return nil }); !errors.Is(err, failure) {
		t.Errorf("after a failure: %v", err)
	}
	ctx, interrupt := context.WithCancelCause(t.Context())
	if err := Run(ctx, func(*Group) error { interrupt(errors.New("interrupt signal received")); return nil }); err != nil {
		t.Errorf("after a signal: %v", err)
	}
}

func TestAllDrainBeforeAnyStopsAndALeaderStopsLast(t *testing.T) {
	var log testkit.Log
	service := func(role string) *Service {
		return &Service{
			Drain: func(context.Context) { _, _ = log.Write([]byte("drain ")) },
			Stop:  func(context.Context) error { _, err := log.Write([]byte(role + " ")); return err },
			Leads: func() bool { return role == "leader" },
		}
	}
	testkit.Must(t, stop(service("follower"), service("leader"), service("follower")))
	testkit.Same(t, "the steps", log.String(), "drain drain drain follower follower leader ")
}

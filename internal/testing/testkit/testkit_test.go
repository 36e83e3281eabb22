package testkit

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

type panicker struct{}

func (panicker) Helper()                           {}
func (panicker) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (panicker) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func failureOf(test func(Failer)) (failure any) {
	defer func() { failure = recover() }()
	test(panicker{})
	return nil
}

func TestMustFailsAtTheFirstError(t *testing.T) {
	if got := failureOf(func(t Failer) { Must(t, nil, errors.New("first"), errors.New("second")) }); got != "first" {
		t.Errorf("the failure is %v", got)
	}
}

func TestEventuallyWaitsAndThenGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for after, want := range map[time.Duration]any{Timeout / 2: nil, 2 * Timeout: "gave up waiting: it is time"} {
			due := time.Now().Add(after)
			got := failureOf(func(t Failer) { Eventually(t, "it is time", func() bool { return time.Now().After(due) }) })
			if got != want || got == nil && time.Now().Before(due) {
				t.Errorf("for what takes %v the failure is %v, with %v to go", after, got, time.Until(due))
			}
		}
	})
}

func TestAwaitMatchShowsTheTextThatNeverMatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for pattern, want := range map[string]any{"^a": nil, "^b": `there is no ^b in "ab"`} {
			if got := failureOf(func(t Failer) { AwaitMatch(t, pattern, func() string { return "ab" }) }); got != want {
				t.Errorf("for %s the failure is %v", pattern, got)
			}
		}
	})
}

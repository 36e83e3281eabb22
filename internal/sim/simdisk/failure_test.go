package simdisk

import "testing"

func TestOnlyTheChosenOperationFails(t *testing.T) {
	wantOutcomes(t, func(seed int) string {
		d, file := withFile(t, seed, "x")
		d.Fail(Failure{Op: Rename, Prefix: "g", After: 1})
		must(t, d.Rename("f", "g1"))
		must(t, d.Rename("g1", "g2"))
		must(t, file.Sync())
		wantError(t, d.Rename("g2", "g3"), ErrIO)
		if failed := d.TakeFailure(); failed == nil || failed.Path != "g2" || d.TakeFailure() != nil {
			t.Fatalf("the failure was not reported exactly once: %v", failed)
		}
		must(t, d.SyncDir())
		return describe(d)
	}, "g2=x", "g3=x")
}

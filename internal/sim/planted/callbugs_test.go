package planted

import "github.com/synod/synod/internal/sim/storesim"

var callBugs = []bug{
	{
		name:     "late-twin-withdraws-the-holder",
		breaks:   "A call that is given up deletes a key that an earlier call with its lease was granted.",
		file:     "kv/calls/queue.go",
		old:      "if !w.held {",
		new:      "if true {",
		caughtBy: []string{storesim.LockKept},
	},
	{
		name:     "lock-granted-without-reclaiming",
		breaks:   "A waiter is granted a key that a later call with its lease is still free to withdraw.",
		file:     "kv/calls/queue.go",
		old:      "case own.ModRevision != w.joined:",
		new:      "case own.ModRevision < w.joined:",
		caughtBy: []string{storesim.LockKept},
	},
	{
		name:     "lock-granted-from-a-lagging-copy",
		breaks:   "A waiter whose turn has come is granted the lock without asking a quorum whether its key still stands.",
		file:     "kv/calls/queue.go",
		old:      "view, current = LocalView(m), false",
		new:      "view = LocalView(m)",
		caughtBy: []string{storesim.LockHeld},
	},
	{
		name:     "cancelled-join-leaves-its-key",
		breaks:   "A call that is given up while its put is applied reads no reply, and so withdraws nothing.",
		file:     "kv/calls/queue.go",
		old:      "c.Context = c.Proposing\n",
		new:      "c.Proposing = c.Context\n",
		caughtBy: []string{storesim.LockLeft},
	},
	{
		name:     "observer-skips-to-the-present",
		breaks:   "An observer that lags goes on from the present leader, and misses those in between.",
		file:     "kv/calls/election.go",
		old:      "return seen, nil",
		new:      "return 0, nil",
		caughtBy: []string{storesim.LeadersSeen},
	},
	{
		name:     "abandoned-reply-called-not-applied",
		breaks:   "A write that stands is reported as not applied, if its call ends before the reply is read.",
		file:     "kv/calls/call.go",
		old:      `was read", replica.ErrOutcomeUnknown)`,
		new:      `was read", replica.ErrNotApplied)`,
		caughtBy: []string{storesim.RunsOnce},
	},
	{
		name:     "other-form-loses-its-tag",
		breaks:   "A retry whose tag has run in another form runs again, with no tag.",
		file:     "kv/calls/call.go",
		old:      "stripped = !stripped",
		new:      "stripped, c.Tag = !stripped, nil",
		caughtBy: []string{storesim.RunsOnce},
	},
	{
		name:     "history-held-too-late",
		breaks:   "A compaction that follows a write at once takes the history that its reply needs.",
		file:     "kv/calls/call.go",
		old:      "c.readReply(hold, op,",
		new:      "c.readReply(func(*store.Hold) *store.Hold { return c.Member.Hold() }(hold), op,",
		caughtBy: []string{storesim.Results},
	},
}

package planted

import "github.com/synod/synod/internal/sim/storesim"

// clientBugs are those that the holders of leases and the watchers meet.
var clientBugs = []bug{
	{
		name:     "renewals-wait-behind-writes",
		breaks:   "Renewals wait their turn behind bulk writes, so leases end while they are being renewed.",
		file:     "kv/store/lease.go",
		old:      "[]byte{kindRenew, kindGrant, kindLogIn, kindRefresh}",
		new:      "[]byte{kindLogIn, kindRefresh}",
		caughtBy: []string{storesim.LeaseHeld},
	},
	{
		name:     "renewals-stop-at-dead-lease",
		breaks:   "A batch of renewals stops at the first lease that has ended.",
		file:     "kv/store/lease.go",
		old:      "return Result{Results: lists.Map(ids, func(id int64) Result { return Result{Lease: id, TTL: s.restart(id)} })}",
		new:      "ttl := int64(1)\nreturn Result{Results: lists.Map(ids, func(id int64) Result {\nif ttl > 0 {\nttl = s.restart(id)\n}\nreturn Result{Lease: id, TTL: ttl}\n})}",
		caughtBy: []string{storesim.Results},
	},
	{
		name:     "keep-alive-lost-at-full-batch",
		breaks:   "The keep-alive that finds a batch full is dropped.",
		file:     "kv/calls/keepalive.go",
		old:      "len(leases) < k.Batch && stream.Waiting() > 0 {",
		new:      "stream.Waiting() > 0 {\nif len(leases) == k.Batch {\nstream.Receive()\nbreak\n}",
		caughtBy: []string{storesim.LeaseAnswered},
	},
	{
		name:     "watch-starts-in-the-past",
		breaks:   "A watch of \"now\" starts where the router was last left, and is sent old changes.",
		file:     "kv/calls/watch.go",
		old:      "CatchUp(s.Hub)\n\ts.shared(func() {\n",
		new:      "s.shared(func() {\n",
		caughtBy: []string{storesim.WatchFresh},
	},
	{
		name:     "watch-canceled-before-delivery",
		breaks:   "A watcher that is canceled does not hear of a write that came before.",
		file:     "kv/calls/watch.go",
		old:      "if err := s.Deliver(); err != nil {",
		new:      "if err := error(nil); err != nil {",
		caughtBy: []string{storesim.WatchFresh},
	},
	{
		name:     "watch-progress-is-stale",
		breaks:   "The answer to a progress request is behind a write that the member has acknowledged.",
		file:     "kv/calls/watch.go",
		old:      "CatchUp(s.Hub)\n\ts.shared(s.watchers.RequestProgress)",
		new:      "s.shared(s.watchers.RequestProgress)",
		caughtBy: []string{storesim.WatchFresh},
	},
	{
		name:     "watch-answers-filtered-change",
		breaks:   "A change that a watcher has filtered out brings it a response with no events.",
		file:     "kv/store/deliver.go",
		old:      "if len(events) > 0 {",
		new:      "if true {",
		caughtBy: []string{storesim.WatchProgress},
	},
	{
		name:     "watch-tick-wakes-nobody",
		breaks:   "The progress notices of a quiet stream wait for its next event.",
		file:     "kv/calls/watch.go",
		old:      "s.watchers.Tick()\n\ts.wake()",
		new:      "s.watchers.Tick()",
		caughtBy: []string{storesim.WatchComplete},
	},
	{
		name:     "watch-backlog-stalls",
		breaks:   "A stream that has spent its budget waits for the next event.",
		file:     "kv/calls/watch.go",
		old:      "if s.watchers.Behind() {",
		new:      "if false {",
		caughtBy: []string{storesim.WatchComplete},
	},
}

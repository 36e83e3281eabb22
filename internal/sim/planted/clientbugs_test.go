package planted

import "github.com/synod/synod/internal/sim/storesim"

// clientBugs are those that the holders of leases and the watchers meet.
var clientBugs = []bug{
	{
		name:     "renewals-wait-behind-writes",
		breaks:   "Renewals wait their turn behind bulk writes, so leases end while they are being renewed.",
		file:     "kv/store/lease.go",
		old:      "return len(cmd) > 0 && (cmd[0] == kindRenew || cmd[0] == kindGrant)",
		new:      "return false",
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
}

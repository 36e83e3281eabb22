package planted

import "github.com/synod/synod/internal/sim/storesim"

var admissionBugs = []bug{
	{
		name:     "admit-bytes-unbounded",
		breaks:   "A request is admitted if there is any room, whatever its size.",
		file:     "kv/admission/gate.go",
		old:      "load.Bytes+bytes > limit.Bytes",
		new:      "load.Bytes > limit.Bytes",
		caughtBy: []string{storesim.Admission},
	},
	{
		name:     "admit-renewals-behind-writers",
		breaks:   "A stream of renewals is refused while the writers have used up their allowance.",
		file:     "kv/admission/gate.go",
		old:      "if load.Count >= limit.Count ||",
		new:      "if load.Count >= limit.Count || class == KeepAlive && g.load[Call].Count >= g.limits[Call].Count ||",
		caughtBy: []string{storesim.Admission},
	},
	{
		name:     "admit-unread-reply-holds-up-all",
		breaks:   "A reply that is not read goes on counting against the member.",
		file:     "kv/admission/budget.go",
		old:      "s.after(s.budget.limits.Overdue, s.ofMember.withdraw)",
		new:      "",
		caughtBy: []string{storesim.ReplyBudget},
	},
	{
		name:     "admit-dropped-reply-never-given-back",
		breaks:   "A reply that a broken connection has dropped keeps its share for ever.",
		file:     "kv/admission/budget.go",
		old:      "s.after(s.budget.limits.MaxWait, s.release)",
		new:      "",
		caughtBy: []string{storesim.ReplyBudget, storesim.Admission},
	},
	{
		name:     "admit-waiter-gives-back-what-it-lacks",
		breaks:   "A call that gives up its wait for room gives back bytes that it never had.",
		file:     "kv/admission/budget.go",
		old:      "r.waiting.Remove(c.place)",
		new:      "r.waiting.Remove(c.place)\nr.taken -= c.bytes",
		caughtBy: []string{storesim.ReplyBudget, storesim.Admission},
	},
}

package planted

var gearBugs = []bug{
	{
		name:     "gear-resent-message-delivered-again",
		breaks:   "A link hands on a message that it has had already.",
		file:     "gear/dataflow/link.go",
		old:      "if number == l.received && !r.Failed() {\n\t\t\tl.received++",
		new:      "if number <= l.received && !r.Failed() {\n\t\t\tl.received = max(l.received, number+1)",
		caughtBy: []string{"once", "order", "conservation", "no-error"},
	},
	{
		name:     "gear-reservation-not-released",
		breaks:   "A gear that is refused keeps the lock on its own node's queue.",
		file:     "gear/dataflow/reserve.go",
		old:      "\t\t\tsc.queues.setReserved(&s.claim, false)\n",
		new:      "",
		caughtBy: []string{"complete", "progress"},
	},
	{
		name:     "gear-reservation-survives-its-home",
		breaks:   "Values that a crashed node had reserved go back to the queue, although its gear may have run.",
		file:     "gear/dataflow/guest.go",
		old:      "\tgs.queues.consume(c)\n\treturn lost",
		new:      "\tgs.queues.setReserved(c, false)\n\tgs.queues.unregister(c)\n\treturn lost",
		caughtBy: []string{"once", "order", "conservation"},
	},
	{
		name:     "gear-snapshot-omits-puts-in-flight",
		breaks:   "A snapshot does not record the values that arrive ahead of a link's marker.",
		file:     "gear/dataflow/puts.go",
		old:      "\tpt.recordings.addInFlight(l, key, v)\n",
		new:      "",
		caughtBy: []string{"conservation"},
	},
	{
		name:     "gear-snapshot-ignores-commit-in-flight",
		breaks:   "A snapshot has a value both in its gear and in the reservation that it came from.",
		file:     "gear/dataflow/guest.go",
		old:      "\t\tgs.recordings.addCommit(c)\n",
		new:      "",
		caughtBy: []string{"once", "conservation"},
	},
	{
		name:     "gear-verdict-ignores-messages",
		breaks:   "A network is reported to have ended while a message that will start a gear is on its way.",
		file:     "gear/dataflow/verdict.go",
		old:      "moving || p.InTransit,",
		new:      "moving,",
		caughtBy: []string{"sound"},
	},
}

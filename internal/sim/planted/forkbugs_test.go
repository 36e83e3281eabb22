package planted

// forkBugs show only once a voter has been rolled back. Each is caught by the scripts that
// it names, and by the search too.
var forkBugs = []bug{
	{
		name:     "log-taken-before-comparing",
		breaks:   "A member takes another's log before it knows that they have one history.",
		file:     "consensus/replica/histories.go",
		old:      "return !h.withdrawn && h.peers.Agrees(h.Now, p)",
		new:      "return true",
		caughtBy: []string{"a-member-that-alone-has-a-write-is-kept-apart", "the-others-are-snapshots-ahead"},
	},
	{
		name:     "agreement-never-lapses",
		breaks:   "Two members that agreed before a partition take that to hold after it.",
		file:     "consensus/replica/lineage/peers.go",
		old:      "return p.agreed && ps.InContact(now, p)",
		new:      "return p.agreed",
		caughtBy: []string{"a-member-that-was-only-cut-off"},
	},
	{
		name:     "lineage-not-saved",
		breaks:   "A snapshot says nothing of the history behind it.",
		file:     "consensus/replica/apply/snapshot.go",
		old:      "f.Meta.Lineage = s.lineage.Encode()",
		new:      "",
		caughtBy: []string{"the-others-are-snapshots-ahead", "the-others-are-snapshots-behind", "both-branches-have-one-term", "two-byzantine-voters-are-rolled-back-long-ago"},
	},
	{
		name:     "undecided-slots-not-compared",
		breaks:   "Entries of a forgotten term pass for those of another with its number.",
		file:     "consensus/replica/lineage/claim.go",
		old:      "if d.Reign != 0 || d.Adopter != 0 {",
		new:      "if false {",
		caughtBy: []string{"a-write-that-was-not-recorded-as-decided"},
	},
	{
		name:     "stop-records-nothing",
		breaks:   "A member that is stopped forgets that its last write was decided.",
		file:     "consensus/replica/replica.go",
		old:      "r.engine.RecordDecided()",
		new:      "",
		caughtBy: []string{"a-clean-stop-records-the-last-write"},
	},
	{
		name:     "one-voter-is-believed",
		breaks:   "One voter's word is enough to put a member in quarantine.",
		file:     "consensus/replica/histories.go",
		old:      " && h.isOutvoted()",
		new:      "",
		caughtBy: []string{"a-traitor-claims-a-conflict", "a-minority-cannot-stop-the-rest", "no-quorum-says-which-goes-on"},
	},
	{
		name:     "the-shorter-history-judges",
		breaks:   "A member drops a conflict when the other side, which is too far behind to see it, finds no fault.",
		file:     "consensus/replica/histories.go",
		old:      "h.settleCheck(e, m, conflict || m.conflict)",
		new:      "h.settleCheck(e, m, m.conflict)",
		caughtBy: []string{"the-longer-history-judges-the-shorter"},
	},
}

// rareForkBugs are caught by their scripts alone, since the search needs hundreds of seeds, or more.
var rareForkBugs = []bug{
	{
		name:     "old-reigns-judged-by-their-first-slots",
		breaks:   "Behind a snapshot, undecided entries pass for those of a reign with their number that began earlier.",
		file:     "consensus/replica/lineage/claim.go",
		old:      "return h.valueAt(theirs.slot).rivals(theirs)",
		new:      "r, _ := h.behind.runAt(theirs.slot)\n\t\treturn (theirs.slot > h.snapshot.Slot || theirs.slot <= r.first+1) && h.valueAt(theirs.slot).rivals(theirs)",
		caughtBy: []string{"a-reused-term-that-began-at-another-slot"},
	},
	{
		name:     "adopted-values-not-compared",
		breaks:   "A value that a forgotten ballot took over is decided on the word of another with its number.",
		file:     "consensus/replica/lineage/claim.go",
		old:      "case theirs.adopter == 0:",
		new:      "case true:",
		caughtBy: []string{"a-value-that-a-forgotten-ballot-took-over"},
	},
}

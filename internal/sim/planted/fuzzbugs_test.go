package planted

// fuzzBugs need bytes that no member writes, or more changes than a run makes. Each is
// caught by a seed input of the fuzz targets that it names, in the package of its file.
var fuzzBugs = []bug{
	{
		name:     "paxos-value-of-unknown-kind",
		breaks:   "An acceptor takes a value that no learner could apply.",
		file:     "consensus/engine/paxos/messages.go",
		old:      "v.Kind > Change || ",
		new:      "",
		caughtBy: []string{"FuzzDecode"},
	},
	{
		name:     "paxos-report-of-a-decided-slot",
		breaks:   "A promise may report as open the last slot that its sender has decided.",
		file:     "consensus/engine/paxos/messages.go",
		old:      "r.slot <= h.decided",
		new:      "r.slot < h.decided",
		caughtBy: []string{"FuzzDecode"},
	},
	{
		name:     "forwarded-item-unchecked",
		breaks:   "A leader proposes a malformed item, which takes the rest of its batch with it.",
		file:     "consensus/replica/apply/bundle.go",
		old:      "return r.Read(batch, func(OpenSession) {}, func(Bundle) {})",
		new:      "return nil",
		caughtBy: []string{"FuzzBatch"},
	},
	{
		name:     "relay-answers-without-a-result",
		breaks:   "A relay with too few results is taken for a bundle's answer.",
		file:     "consensus/replica/sendqueue.go",
		old:      " && len(b.proposals) == len(o.Results)",
		new:      "",
		caughtBy: []string{"FuzzRelay"},
	},
	{
		name:     "key-restored-without-a-version",
		breaks:   "A snapshot may hold a key whose version is zero, which a compare takes for absent.",
		file:     "kv/store/version.go",
		old:      "count > 0",
		new:      "count >= 0",
		caughtBy: []string{"FuzzSnapshot"},
	},
	{
		name:     "skip-leaves-its-block",
		breaks:   "A skip overflows, and a read of an old revision follows it to another key.",
		file:     "kv/store/history.go",
		old:      " && old.serial()/blockLen == c.made.serial()/blockLen",
		new:      "",
		caughtBy: []string{"FuzzOldVersions"},
	},
}

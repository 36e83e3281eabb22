package planted

// diskBugs are left to the tests of package storesim that they name, as the search gives disks no size.
var diskBugs = []bug{
	{
		name:     "disk-leaves-no-room-for-a-snapshot",
		breaks:   "NOSPACE is raised only when the margin is reached.",
		file:     "kv/maintenance/disk.go",
		old:      "return bytes + bytes/4 + s.Margin",
		new:      "return s.Margin",
		caughtBy: []string{"TestAStoreThatFillsItsDisksCanBeFreed"},
	},
	{
		name:     "disk-refused-writes-are-logged",
		breaks:   "Writes that NOSPACE refuses fill the rest of the disk.",
		file:     "kv/calls/call.go",
		old:      "c.Member.Full() && c.lacksSpace(req)",
		new:      "false",
		caughtBy: []string{"TestAMemberWhoseDiskOthersFillCanBeFreed"},
	},
	{
		name:     "disk-alarm-stays",
		breaks:   "The alarm is not cleared when there is room again.",
		file:     "kv/maintenance/disk.go",
		old:      "raised != wanted &&",
		new:      "wanted && !raised &&",
		caughtBy: []string{"TestAStoreThatFillsItsDisksCanBeFreed"},
	},
	{
		name:     "disk-shrunk-store-keeps-its-files",
		breaks:   "A snapshot is taken early only when the disk is short.",
		file:     "kv/maintenance/disk.go",
		old:      "2*size+space.Margin",
		new:      "int64(1<<60)",
		caughtBy: []string{"TestTheFilesOfAStoreThatHasShrunkGo"},
	},
	{
		name:     "disk-snapshot-without-room-halts",
		breaks:   "A member stops when it has no room for a snapshot.",
		file:     "consensus/replica/snapshots.go",
		old:      "maySkip := !s.trust.alignedSnapshots",
		new:      "maySkip := false",
		caughtBy: []string{"TestAMemberWhoseDiskOthersFillCanBeFreed"},
	},
	{
		name:     "disk-stale-alarm-refuses",
		breaks:   "A member that lags refuses a write for an alarm that has been cleared.",
		file:     "kv/calls/call.go",
		old:      " && c.Member.Read(c.Proposing, look) == nil && lacks",
		new:      "",
		caughtBy: []string{"TestAWriteIsNotRefusedForAnAlarmThatHasBeenCleared"},
	},
}

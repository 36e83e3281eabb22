package planted

import "github.com/synod/synod/internal/sim/cluster"

var guardBugs = []bug{
	{
		name:     "boot-forgets-a-disk-error",
		breaks:   "A boot goes on when it could not tidy the directory, if its next step succeeds.",
		file:     "consensus/replica/boot.go",
		old:      "if err == nil {\n\t\t\terr = datadir.SetAside(disk, self)\n\t\t}",
		new:      "err = datadir.SetAside(disk, self)",
		caughtBy: []string{cluster.ErrorHeeded},
	},
	{
		name:     "commit-ignores-the-directory-sync",
		breaks:   "A file counts as committed though its name may not be durable.",
		file:     "consensus/datadir/files.go",
		old:      "return disk.SyncDir()\n}\n\n// RemoveFile does",
		new:      "_ = disk.SyncDir()\n\treturn nil\n}\n\n// RemoveFile does",
		caughtBy: []string{cluster.ErrorHeeded},
	},
	{
		name:     "a-name-alone-admits",
		breaks:   "A blank node at any address is taken for the member whose name it gives.",
		file:     "consensus/replica/admission.go",
		old:      "listed = listed && member.Addr == e.addr",
		new:      "",
		caughtBy: []string{cluster.PlaceKept},
	},
	{
		name:     "an-address-alone-admits",
		breaks:   "A learner that was added by name is renamed for whatever node asks from its address.",
		file:     "consensus/replica/admission.go",
		old:      `member.ID == 0 && member.Alias != "" &&`,
		new:      "member.ID == 0 &&",
		caughtBy: []string{cluster.PlaceKept},
	},
}

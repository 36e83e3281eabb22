package replica

import (
	"errors"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
)

func TestADirectoryOfALaterVersionIsRefusedUnchanged(t *testing.T) {
	g, disk := newRig(), rigAfter(len(story)).disks[0]
	saved, err := datadir.LoadIdentity(disk)
	saved.Version = version.Latest + 1
	if err := errors.Join(err, saved.Save(disk)); err != nil {
		t.Fatal(err)
	}
	files := func() (all []string) {
		for _, name := range disk.Names() {
			all = append(all, name, string(disk.Contents(name)))
		}
		return all
	}
	before := files()
	g.disks[0] = disk
	if g.pass(12); !errors.Is(g.halts[0], version.ErrTooNew) || !slices.Equal(files(), before) {
		t.Errorf("the member ended with %v, and has the files %q", g.halts[0], disk.Names())
	}
}

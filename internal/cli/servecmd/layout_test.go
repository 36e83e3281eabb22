package servecmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/cli/launch"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/testing/golden"
)

// The layout file has no version, so each form that it has had is kept as a sample.
func TestEveryLayoutFileOpensAndThePresentIsAmongTheSamples(t *testing.T) {
	want, path := Layout{Nodes: 4, Port: 3379, Engine: "pbft"}, t.TempDir()
	dir, err := host.OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(want.save(dir), dir.Close())
	present, readErr := os.ReadFile(filepath.Join(path, launch.LayoutFile))
	samples, globErr := filepath.Glob("testdata/layouts/*.json")
	if err := errors.Join(err, readErr, globErr); err != nil {
		t.Fatal(err)
	}
	sampled := false
	for _, name := range samples {
		var f DevFlags
		saved, err := os.ReadFile(name)
		if err := errors.Join(err, f.adopt(NewDev(), saved)); err != nil || f.Layout != want {
			t.Errorf("%s gave %+v, %v", name, f.Layout, err)
		}
		sampled = sampled || string(saved) == string(present)
	}
	switch {
	case sampled:
	case !golden.Recording():
		t.Errorf("there is no sample of %s; run `make samples`", present)
	default:
		golden.Record(t, fmt.Sprintf("internal/cli/servecmd/testdata/layouts/%d.json", len(samples)+1), present)
	}
}
